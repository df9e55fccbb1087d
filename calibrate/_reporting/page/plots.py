"""A check's three pictures, as SVG. Only numbers and our own words go into them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import Any

from calibrate._reporting.explain import Data, deciding_trials, in_seconds, words_of
from calibrate._support.times import duration

_WIDTH, _HEIGHT = 360, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 328, 8, 184
_TIMELINE_ROWS = 12
_MOST_DECADES = 5  # the most powers of ten that one picture's delays may span
_COLOURS = {"clean": "good", "slow": "bad"}  # by a trial's standing; any other is drawn as void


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


def _colour(trial: Data) -> str:
    return _COLOURS.get(trial["standing"], "void")


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle class="{colour}" cx="{x}" cy="{y}" r="3.5"/>'


def _ring(x: float, y: float) -> str:
    return f'<circle class="control" cx="{x}" cy="{y}" r="3"/>'


def _measured(check: Data) -> list[Data]:
    return [t for t in check["observations"] if t["phase"] not in ("warm-up", "diagnosis")]


def _planned_window(trial: Data) -> float:
    """For a control in a bet, the window planned for its subject. Otherwise 0."""
    return float(trial.get("subject_window_ns") or 0)


def delays(check: Data) -> str:
    """Plot delay against window. A control is drawn at its subject's window."""
    words = words_of(check)
    caption = f"The {words.delay} against the window: a fault grows with it"
    judged = [t for t in _measured(check) if t.get("tolerance_ns", not t["idle"])]
    subjects = [each for each in judged if each["window_ns"]]
    if not subjects:
        return _nothing(caption, f"No {words.suspect} overlapped the {words.work}.")
    controls = [each for each in _measured(check) if _planned_window(each)]
    # A gate has no tolerance but its deadline.
    tolerances = [t for t in subjects if t.get("tolerance_ns") and not check["gated"]]
    bars = [each["bar_ns"] for each in subjects if each.get("bar_ns")][-1:]
    windows = [*(each["window_ns"] for each in subjects), *map(_planned_window, controls)]
    heights = [each["delay_ns"] for each in subjects + controls]
    heights += [*bars, *(each["tolerance_ns"] for each in tolerances)]
    # A delay of 0 has no logarithm, so the least ones share the bottom line.
    floor = max(heights) / 10**_MOST_DECADES
    x = _LogAxis(windows, _LEFT, _RIGHT)
    y = _LogAxis((max(floor, each) for each in heights), _BOTTOM, _TOP)
    shapes = _frame(x, y, duration, "window")
    for each in tolerances:
        left, top = x(each["window_ns"]), y(each["tolerance_ns"])
        shapes.append(_rule(round(left - 5, 1), top, round(left + 5, 1), top, "tolerance"))
    for bar in bars:
        shapes += (
            _rule(_LEFT, y(bar), _RIGHT, y(bar), "guide"),
            _text(_LEFT + 4, y(bar) + 12, "bar", "start"),
        )
    shapes += (_ring(x(_planned_window(t)), y(t["delay_ns"])) for t in controls)
    shapes += (_dot(x(t["window_ns"]), y(t["delay_ns"]), _colour(t)) for t in subjects)
    return _figure(caption, shapes)


def _count(size: Any) -> float:
    return float(math.prod(size.values()) if isinstance(size, Mapping) else size)


def _times_the_work(trial: Data) -> bool:
    return bool(trial.get("window_end", "seen") in ("seen", "hidden") and trial["window_ns"])


def fit(check: Data) -> str:
    caption = f"Calibration: the {words_of(check).work}'s duration, and the fit"
    trials = [trial for trial in _measured(check) if trial["size"] and _times_the_work(trial)]
    if check["gated"] or not (trials and check["size"]):
        return _nothing(
            caption, "Held by a gate, not sized." if check["gated"] else "No size was measured."
        )
    smallest = min(_count(trial["size"]) for trial in trials)
    set_up = median(t["launch_ns"] for t in trials if _count(t["size"]) == smallest)
    points = [
        (
            _count(t["size"]),
            max(0, t["launch_ns"] - set_up) + t["window_ns"],
        )
        for t in trials
    ]
    x = _LogAxis((size for size, _ in points), _LEFT, _RIGHT)
    y = _LogAxis((time for _, time in points), _BOTTOM, _TOP)
    several = isinstance(trials[0]["size"], Mapping)
    knob = "milliseconds injected" if in_seconds(check) else "size"
    shapes = _frame(x, y, "{:,}".format, "product of the knobs" if several else knob)
    if None not in (check["per_task_ns"], check["overhead_ns"]):
        growth = max(size for size, _ in points) / smallest
        sizes = [smallest * growth ** (step / 24) for step in range(25)]
        line = (f"{x(s)},{y(check['overhead_ns'] + check['per_task_ns'] * s)}" for s in sizes)
        shapes.append(f'<polyline class="guide" points="{" ".join(line)}"/>')
    return _figure(caption, shapes + [_dot(x(size), y(time), "void") for size, time in points])


def timeline(check: Data) -> str:
    caption = f"Deciding trials: set-up, window and {words_of(check).suspect}"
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
    for row, trial in enumerate(trials):
        launch, lead, read, remaining = (trial[step] * scale for step in steps)
        top = round(_TOP + row * pitch, 1)
        shapes.append(_text(_LEFT - 6, top + pitch / 2 + 2, f"trial {int(trial['trial'])}", "end"))
        bars: Sequence[tuple[str, float, float]] = (
            ("launch", 0, launch),
            ("running", launch, lead + read + remaining),
            (_colour(trial), launch + lead, max(read, 2)),
        )
        shapes += (
            f'<rect class="{kind}" x="{_LEFT + start:.1f}" y="{top}" width="{width:.1f}"'
            f' height="{pitch - 4:.1f}"/>'
            for kind, start, width in bars
        )
    return _figure(caption, shapes)
