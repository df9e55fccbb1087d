"""The page's text and layout. Everything that a user wrote passes through `_plain`."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources

from calibrate._device.identity import model_name
from calibrate._reporting.explain import details, in_seconds, title, verdict_text, where
from calibrate._reporting.page import plots
from calibrate._reporting.stored import StoredCheck
from calibrate._reporting.upgrade import upgraded
from calibrate._support.text import printable
from calibrate._support.times import duration

_UNKNOWN = "a later release's verdict"
# Worst first, which is the page's order.
_COLOURS = {
    "hung": "bad",
    "violation": "bad",
    "wrong-result": "bad",
    "calibration-failure": "doubt",
    "incomplete": "doubt",
    _UNKNOWN: "doubt",
    "pass": "good",
    "calibrated": "void",
}
_INDEX_OPEN_UP_TO = 30
_NO_INDEX_UP_TO = 3
# A browser must be able to open the page, however many checks there are.
_PASSES_DRAWN = 100
_DRAWN_BYTES = 6_000_000  # some 700 failures
_LISTED_BYTES = 3_500_000  # some 15,000 lines
_INDEX_BYTES = 400_000


@dataclass(frozen=True)
class _Entry:
    check: StoredCheck
    severity: int  # 0 is the worst
    heading: str
    summary: str

    @property
    def failed(self) -> bool:
        return self.check.verdict not in ("pass", "calibrated")


def _plain(text: object) -> str:
    return html.escape(printable(text))


def _entry(check: StoredCheck) -> _Entry:
    report, verdict = check.report(), check.verdict if check.verdict in _COLOURS else _UNKNOWN
    label = f'<span class="{_COLOURS[verdict]}">{_plain(verdict_text(report))}</span>'
    heading = f"{label} {_plain(title(report))}"
    return _Entry(check, list(_COLOURS).index(verdict), heading, report["summary"])


def _body(stored: StoredCheck) -> str:
    check = upgraded(stored.report())
    has_tasks = check["per_task_ns"] and not in_seconds(check)
    facts = [
        model_name(check["device"]) if check["device"] else "",
        f"{check['rank_count']} ranks" if check["rank_count"] > 1 else "",
        f"{len(check['observations'])} trials in {duration(check['elapsed_ns'])}",
        f"{duration(check['per_task_ns'])} a task" if has_tasks else "",
        f"profile {check['profile']}",
    ]
    parts = [f"<p>{_plain(line)}</p>" for line in (check["summary"], *details(check))]
    parts.append(f'<p class="faint">{_plain(" · ".join(filter(None, facts)))}</p>')
    pictures = plots.delays(check) + plots.fit(check) + plots.timeline(check)
    parts.append(f'<div class="plots">{pictures}</div>')
    if check["stack"]:
        stack = "\n".join(map(_plain, check["stack"].splitlines()))
        parts.append(f"<details><summary>{where(check)}</summary><pre>{stack}</pre></details>")
    return "".join(parts)


def _within(budget: int, pieces: Iterable[str]) -> list[str]:
    taken = []
    for piece in pieces:
        budget -= len(piece.encode())
        if budget < 0:
            break
        taken.append(piece)
    return taken


def _index(entries: list[_Entry]) -> str:
    if len(entries) <= _NO_INDEX_UP_TO:
        return ""
    every = (f'<p><a href="#c{n}">{each.heading}</a></p>' for n, each in enumerate(entries))
    links = "".join(_within(_INDEX_BYTES, every))
    opened = " open" if len(entries) <= _INDEX_OPEN_UP_TO else ""
    return f"<details{opened}><summary>Index</summary>{links}</details>"


def _undrawn(entries: list[_Entry]) -> str:
    if not entries:
        return ""
    lines = _within(
        _LISTED_BYTES,
        (
            f"<p>{each.heading}{f': {_plain(each.summary)}' if each.failed else ''}</p>"
            for each in entries
        ),
    )
    if len(lines) < len(entries):
        lines.append(f"<p>And {len(entries) - len(lines)} that there is no room for.</p>")
    opened = " open" if entries[0].failed else ""
    summary = f"{len(entries)} more, not drawn. Report on fewer files to see their pictures."
    return f"<details{opened}><summary>{summary}</summary>{''.join(lines)}</details>"


def page(checks: Iterable[StoredCheck]) -> str:
    entries = sorted(map(_entry, checks), key=lambda each: (each.severity, each.heading))
    counts = Counter(entry.check.verdict.replace("-", " ") for entry in entries)
    totals = _plain(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    worth_drawing = entries[: sum(each.failed for each in entries) + _PASSES_DRAWN]
    sections = _within(
        _DRAWN_BYTES,
        (
            f'<section id="c{n}"><h2>{each.heading}</h2>{_body(each.check)}</section>\n'
            for n, each in enumerate(worth_drawing)
        ),
    )
    style = resources.files(__package__).joinpath("style.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>calibrate report</title>
<style>{style}</style>
<h1>calibrate report</h1>
<p>Checks: {totals or "none"}.</p>
<p class="faint">Trials are <b class="good">clean</b>, <b class="bad">slow</b> or
<b class="void">of no weight</b>. Rings are controls, and each <b class="doubt">dash</b> is the
tolerance of the trial at its window. A trial that reaches the bar counts in the bet.</p>
{_index(entries[: len(sections)])}
{"".join(sections)}
{_undrawn(entries[len(sections) :])}
</html>
"""
