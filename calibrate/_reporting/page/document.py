"""The page's text and layout. Everything that a user wrote passes through `_plain`."""

from __future__ import annotations

import html
from collections import Counter
from dataclasses import dataclass
from importlib import resources

from calibrate._device.identity import model_name
from calibrate._reporting.explain import Data, details, title, verdict_text
from calibrate._reporting.page import plots
from calibrate._support.text import duration, printable

# Worst first, which is the page's order.
_COLOURS = {
    "violation": "bad",
    "wrong-result": "bad",
    "calibration-failure": "doubt",
    "incomplete": "doubt",
    "pass": "good",
    "calibrated": "void",
}
_INDEX_OPEN_UP_TO = 30
_NO_INDEX_UP_TO = 3


@dataclass(frozen=True)
class Entry:
    verdict: str
    heading: str
    body: str


def _plain(text: object) -> str:
    return html.escape(printable(text))


def entry_for(check: Data) -> Entry:
    colour = _COLOURS[check["verdict"]]
    heading = f'<span class="{colour}">{_plain(verdict_text(check))}</span> {_plain(title(check))}'
    facts = [
        model_name(check["device"]) if check["device"] else "",
        f"{check['rank_count']} ranks" if check["rank_count"] > 1 else "",
        f"{len(check['observations'])} trials in {duration(check['elapsed_ns'])}",
        f"{duration(check['per_task_ns'])} a task" if check["per_task_ns"] else "",
        f"profile {check['profile']}",
    ]
    parts = [f"<p>{_plain(line)}</p>" for line in (check["summary"], *details(check))]
    parts.append(f'<p class="faint">{_plain(" · ".join(filter(None, facts)))}</p>')
    pictures = plots.latency(check) + plots.fit(check) + plots.timeline(check)
    parts.append(f'<div class="plots">{pictures}</div>')
    if check["stack"]:
        stack = "\n".join(map(_plain, check["stack"].splitlines()))
        parts.append(
            f"<details><summary>Where the read was stuck</summary><pre>{stack}</pre></details>"
        )
    return Entry(check["verdict"], heading, "".join(parts))


def page(entries: list[Entry]) -> str:
    entries = sorted(entries, key=lambda each: (list(_COLOURS).index(each.verdict), each.heading))
    counts = Counter(entry.verdict for entry in entries)
    totals = ", ".join(f"{count} {verdict.replace('-', ' ')}" for verdict, count in counts.items())
    index = ""
    if len(entries) > _NO_INDEX_UP_TO:
        links = "".join(
            f'<p><a href="#c{n}">{each.heading}</a></p>' for n, each in enumerate(entries)
        )
        opened = " open" if len(entries) <= _INDEX_OPEN_UP_TO else ""
        index = f"<details{opened}><summary>All checks</summary>{links}</details>"
    sections = "\n".join(
        f'<section id="c{n}"><h2>{each.heading}</h2>{each.body}</section>'
        for n, each in enumerate(entries)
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
<p class="faint">Reads are <b class="good">clean</b>, <b class="bad">suspect</b> or
<b class="void">of no weight</b>.</p>
{index}
{sections}
</html>
"""
