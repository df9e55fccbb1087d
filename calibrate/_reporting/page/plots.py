"""A check's three pictures, as SVG. Only numbers and our own words go into them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import Any

from calibrate._reporting.explain import Data, deciding_trials, words_of
from calibrate._support.text import duration

_WIDTH, _HEIGHT = 360, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 336, 8, 184
_TIMELINE_ROWS = 12
_SUSPECT = ("slow", "returned-early", "returned-on-release")
_COLOURS = {"clean": "good", "slow": "bad"}  # of a standing; any other is of no weight
_IDLE_READS = 2  # a read no longer than this many idle ones did not wait for anything


class _LogAxis:
    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        logs = [math.log10(max(1, value)) for value in values]
        self.low = math.floor(min(logs))
        self.high = max(math.ceil(max(logs)), self.low + 1)
        self._start, self._length = start, end - start

    def __call__(self, value: float) -> float:
        share = (math.log10(max(1, value)) - self.low) / (self.high - self.low)
        return round(self._start + min(max(share, 0), 1) * self._length, 1)

    def ticks(self) -> list[int]:
        step = math.ceil((self.high - self.low) / 5)
        return [10**power for power in range(self.low, self.high + 1, step)]


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def _rule(x1: float, y1: float, x2: float, y2: float, kind: str = "grid") -> str:
    return f'<line class="{kind}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'


def _figure(caption: str, shapes: Iterable[str]) -> str:
    return (
        f"<figure><figcaption>{caption}</figcaption>"
        f'<svg role="img" aria-label="{caption}" viewBox="0 0 {_WIDTH} {_HEIGHT}">'
        f"{''.join(shapes)}</svg></figure>"
    )


def _nothing(caption: str, why: str) -> str:
    return _figure(caption, [_text(_WIDTH / 2, _HEIGHT / 2, why)])


def _frame(x: _LogAxis, y: _LogAxis, label: Callable[[int], str], x_title: str) -> list[str]:
    shapes = [_text((_LEFT + _RIGHT) / 2, _HEIGHT - 4, x_title)]
    for tick in x.ticks():
        shapes += _rule(x(tick), _TOP, x(tick), _BOTTOM), _text(x(tick), _BOTTOM + 14, label(tick))
    for tick in y.ticks():
        shapes.append(_rule(_LEFT, y(tick), _RIGHT, y(tick)))
        shapes.append(_text(_LEFT - 6, y(tick) + 4, duration(tick), "end"))
    return shapes


def _painter(check: Data) -> Callable[[Data], str]:
    idle = [t["read_ns"] for t in check["observations"] if t["idle"] and t["phase"] != "warm-up"]
    quick_ns = _IDLE_READS * median(idle) if idle else math.inf
    return lambda trial: _COLOURS.get(trial.get("standing") or _standing(trial, quick_ns), "void")


def _standing(trial: Data, quick_ns: float) -> str:
    """Of a trial from a release that stored only the outcome."""
    if trial["outcome"] == "completed-across-read":
        return "void" if trial["read_ns"] <= quick_ns else "slow"
    if trial["outcome"] in _SUSPECT:
        return "slow"
    return "clean" if trial["outcome"] == "clean" else "void"


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle class="{colour}" cx="{x}" cy="{y}" r="3.5"/>'


def _measured(check: Data) -> list[Data]:
    return [t for t in check["observations"] if not t["idle"] and t["phase"] != "warm-up"]


def latency(check: Data) -> str:
    words = words_of(check)
    caption = f"The {words.read}: flat is a fixed cost, the diagonal follows the {words.work}"
    trials = [trial for trial in _measured(check) if trial["pending_before"]]
    if not trials:
        return _nothing(caption, f"No {words.read} overlapped the {words.work}.")
    colour = _painter(check)
    points = [(t["read_ns"] + t["remaining_ns"], t["read_ns"], colour(t)) for t in trials]
    times = [time for left, read, _ in points for time in (left, read)]
    x, y = _LogAxis(times, _LEFT, _RIGHT), _LogAxis(times, _BOTTOM, _TOP)
    shapes = _frame(x, y, duration, f"the {words.work}'s time left when the {words.read} began")
    shapes.append(_rule(_LEFT, _BOTTOM, _RIGHT, _TOP, "guide"))
    return _figure(caption, shapes + [_dot(x(left), y(read), c) for left, read, c in points])


def _count(size: Any) -> float:
    return float(math.prod(size.values()) if isinstance(size, Mapping) else size)


def fit(check: Data) -> str:
    caption = f"Calibration: the {words_of(check).work}'s duration, and the fit"
    trials = [
        trial for trial in _measured(check) if trial["phase"] != "diagnosis" and trial["size"]
    ]
    if check["gated"] or not (trials and check["size"]):
        return _nothing(
            caption, "Held by a gate, not sized." if check["gated"] else "No size was measured."
        )
    smallest = min(_count(trial["size"]) for trial in trials)
    set_up = median(t["launch_ns"] for t in trials if _count(t["size"]) == smallest)
    points = [
        (
            _count(t["size"]),
            max(0, t["launch_ns"] - set_up) + t["lead_ns"] + t["read_ns"] + t["remaining_ns"],
        )
        for t in trials
    ]
    x = _LogAxis((size for size, _ in points), _LEFT, _RIGHT)
    y = _LogAxis((time for _, time in points), _BOTTOM, _TOP)
    several = isinstance(trials[0]["size"], Mapping)
    shapes = _frame(x, y, "{:,}".format, "product of the knobs" if several else "size")
    if None not in (check["per_task_ns"], check["overhead_ns"]):
        growth = max(size for size, _ in points) / smallest
        sizes = [smallest * growth ** (step / 24) for step in range(25)]
        line = (f"{x(s)},{y(check['overhead_ns'] + check['per_task_ns'] * s)}" for s in sizes)
        shapes.append(f'<polyline class="guide" points="{" ".join(line)}"/>')
    return _figure(caption, shapes + [_dot(x(size), y(time), "void") for size, time in points])


def timeline(check: Data) -> str:
    caption = f"Deciding trials: set-up, window and {words_of(check).read}"
    trials = deciding_trials(check, _TIMELINE_ROWS)
    if not trials:
        return _nothing(caption, "No trial decided this.")
    steps = ("launch_ns", "lead_ns", "read_ns", "remaining_ns")
    longest = max(1, *(sum(trial[step] for step in steps) for trial in trials))
    scale, pitch = (_RIGHT - _LEFT) / longest, min(24, (_BOTTOM - _TOP) / len(trials))
    shapes = [_text((_LEFT + _RIGHT) / 2, _HEIGHT - 4, "time since the trial began")]
    for share in (0, 0.5, 1):
        x = _LEFT + share * (_RIGHT - _LEFT)
        shapes += _rule(x, _TOP, x, _BOTTOM), _text(x, _BOTTOM + 14, duration(share * longest))
    colour = _painter(check)
    for row, trial in enumerate(trials):
        launch, lead, read, remaining = (trial[step] * scale for step in steps)
        top = round(_TOP + row * pitch, 1)
        shapes.append(_text(_LEFT - 6, top + pitch / 2 + 2, f"trial {int(trial['trial'])}", "end"))
        bars: Sequence[tuple[str, float, float]] = (
            ("launch", 0, launch),
            ("running", launch, lead + read + remaining),
            (colour(trial), launch + lead, max(read, 2)),
        )
        shapes += (
            f'<rect class="{kind}" x="{_LEFT + start:.1f}" y="{top}" width="{width:.1f}"'
            f' height="{pitch - 4:.1f}"/>'
            for kind, start, width in bars
        )
    return _figure(caption, shapes)
