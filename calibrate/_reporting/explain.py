"""A report in words: enough to settle the matter without a rerun."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from calibrate._support.text import duration, printable, rank_list, ratio, size_text, table

Data = Mapping[str, Any]

_ROWS = 8


def title(data: Data) -> str:
    name = data["name"]
    if data["test"] and name == "#1":
        name = ""
    return " ".join(filter(None, (data["test"], name)))


def verdict_text(data: Data) -> str:
    verdict: str = data["verdict"].replace("-", " ")
    if data["cause"]:
        verdict += f" ({data['cause']})"
    if data["ranks"]:
        verdict += f" on {rank_list(data['ranks'])}"
    return verdict


def explain(data: Data) -> str:
    lines = [f"{verdict_text(data)}: {data['summary']}", f"Check: {title(data)}", *details(data)]
    if data["verdict"] != "pass" and data["deciding"]:
        lines += ["", *_trials(data)]
    if data["stack"]:
        lines += ["", "The read was stuck at:", *data["stack"].splitlines()]
    return "\n".join(map(printable, lines))


def details(data: Data) -> list[str]:
    lines = []
    if data["verdict"] == "pass":
        held = "Gated" if data["gated"] else f"Size {size_text(data['size'])}"
        reached = "" if data["gated"] else f", margin {ratio(data['margin'])}"
        lines.append(f"{held}{reached}, {data['clean_reads']} clean reads.")
    if data["cause"]:
        value, threshold = (_figure(data[key], data["unit"]) for key in ("value", "threshold"))
        lines.append(f"Measured {value}, against a threshold of {threshold}.")
        lines.append(f"What to change: {data['advice']}")
    lines += data["notes"]
    lines += [f"Ranks differ in {name}: {how}" for name, how in data["rank_settings"].items()]
    if data["cause"]:
        lines.append("This says nothing about whether the read waits.")
    return lines


def _figure(value: float, unit: str) -> str:
    return {"ns": duration, "times": ratio}.get(unit, "{:g}".format)(value)


def deciding_trials(data: Data, most: int = _ROWS) -> list[Data]:
    """The first and last of them: accusing reads come first, and their controls last."""
    numbers = data["deciding"]
    if len(numbers) > most:
        numbers = [*numbers[: most // 2], *numbers[-(most // 2) :]]
    return [data["observations"][number - 1] for number in numbers]


def _trials(data: Data) -> list[str]:
    times = ("launch_ns", "lead_ns", "read_ns", "remaining_ns")
    rows = [
        (
            each["trial"],
            each["phase"],
            size_text(each["size"]),
            *(duration(each[key]) for key in times),
            each["outcome"],
        )
        for each in deciding_trials(data)
    ]
    return table(("trial", "phase", "size", "launch", "lead", "read", "then left", "outcome"), rows)
