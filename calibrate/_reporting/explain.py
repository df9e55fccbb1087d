"""A report in words: enough to settle the matter without a rerun."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from calibrate._support.text import printable, rank_list, ratio, size_text, table
from calibrate._support.times import duration

if TYPE_CHECKING:
    from calibrate._engine.claim import Words

Data = Mapping[str, Any]

_ROWS = 8
_FORM = ("sized", "in_seconds", "fans_out", "within_ns")  # the limits that choose a claim's words


def words_of(data: Data) -> Words:
    # Imported late, because the plugin imports this module even in runs that make no check.
    from calibrate._claims import CLAIMS, claim_named
    from calibrate._model.limits import Limits

    stored = data.get("limits", {})
    form = {key: stored[key] for key in _FORM if key in stored}
    try:
        return claim_named(data["claim"], Limits((1,), (1,), gated=data["gated"], **form)).words
    except KeyError:  # a later release's claim
        return CLAIMS["does-not-wait"].words


def where(data: Data) -> str:
    """The phrase that introduces the report's stack."""
    return "The trial was stuck at" if data["verdict"] == "hung" else words_of(data).stack


def in_seconds(data: Data) -> bool:
    """Whether the check's sizes are the milliseconds of `Trial.seconds`."""
    return bool(data.get("limits", {}).get("in_seconds"))


def size_of(data: Data, size: Any) -> str:
    return f"{size} ms" if size and in_seconds(data) else size_text(size)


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
        lines += ["", f"{where(data)}:", *data["stack"].splitlines()]
    return "\n".join(map(printable, lines))


def details(data: Data) -> list[str]:
    lines = []
    if data["verdict"] == "pass":
        lines.append(_covered(data))
    if data["cause"]:
        if data["unit"] != "count":  # a count means nothing alone, so the summary gives it
            value, threshold = (_figure(data[key], data["unit"]) for key in ("value", "threshold"))
            lines.append(f"Measured {value}, against a threshold of {threshold}.")
        lines.append(f"What to change: {data['advice']}")
    elif data["advice"]:
        lines.append(near_its_limit(data))
    if (launches := data.get("launches", 0)) > (trials := data.get("trials", launches)):
        lines.append(f"Its {trials} trials made {launches} launches.")
    lines += [line for note in data["notes"] for line in note.split("\n")]
    lines += [f"Ranks differ in {name}: {how}" for name, how in data["rank_settings"].items()]
    return lines


def near_its_limit(data: Data) -> str:
    """The warning for a pass that came close to its time limit, with the report's advice."""
    return f"It took {duration(data['elapsed_ns'])}, close to its time limit. {data['advice']}"


def _covered(data: Data) -> str:
    """Describe the range that a pass covers. An older report has no rungs, only one size."""
    if not (data["size"] or data["gated"]):
        return f"It covers one call, in {data['clean_reads']} clean trials."
    dose = f"{'delays' if in_seconds(data) else 'sizes'} up to {size_of(data, data['size'])}"
    covered = "work behind a gate" if data["gated"] else dose
    *lower, top = [
        f"{rung['trials']} at {duration(rung['window_ns'])}" for rung in data.get("rungs", ())
    ] or [f"{data['clean_reads']} at {duration(data.get('window_ns'))}"]
    where = f"{', '.join(lower)} and {top}" if lower else top
    by = "" if in_seconds(data) else ", by their window"
    return f"It covers {covered}. Clean trials{by}: {where}."


def _figure(value: float, unit: str) -> str:
    return {"ns": duration, "times": ratio}.get(unit, "{:g}".format)(value)


def deciding_trials(data: Data, most: int = _ROWS) -> list[Data]:
    """At most `most` deciding trials, from both ends: slow reads come first, and controls last."""
    numbers = data["deciding"]
    if len(numbers) > most:
        numbers = [*numbers[: most // 2], *numbers[-(most // 2) :]]
    return [data["observations"][number - 1] for number in numbers]


def _trials(data: Data) -> list[str]:
    words, trials = words_of(data), deciding_trials(data)
    dose = "injected" if in_seconds(data) else "size"
    is_a_read = data["claim"] in ("does-not-wait", "waits")
    columns: dict[str, Callable[[Data], object]] = {
        "trial": lambda each: each["trial"],
        "phase": _phase,
        dose: lambda each: size_of(data, None if _sleep_ns(each) else each["size"]),
        "window": _window,
        "lead": lambda each: duration(each["lead_ns"]),
        words.suspect if is_a_read else "call": lambda each: duration(each["read_ns"]),
        words.delay: lambda each: duration(each["delay_ns"]),
        "queued": lambda each: duration(each["excused_ns"] or None),
        "tolerated": lambda each: duration(each["tolerance_ns"]),
        "outcome": lambda each: each["outcome"].replace("-read", f"-{words.suspect}"),
    }
    if data["claim"] == "times-out":
        columns |= {words.delay: _error, "tolerated": _tolerated_error}
    unused = ["tolerated"] * data["gated"] + [dose] * (not data["size"])
    if not is_a_read:
        unused += ["lead", "window" if words.window_is_injected else "call"]
    unused += ["queued"] * all(100 * t["excused_ns"] <= t["delay_ns"] for t in trials)
    header = [name for name in columns if name not in unused]
    lines = table(header, ([columns[name](each) for name in header] for each in trials))
    if len(trials) < len(data["deciding"]):
        lines.append(f"These are {len(trials)} of {len(data['deciding'])} trials.")
    return lines


def _error(trial: Data) -> str:
    """A timeout's whole error, early or late, though only the part past a fixed cost is judged."""
    return duration(abs(trial["read_ns"] - (_sleep_ns(trial) or trial["window_ns"])))


def _tolerated_error(trial: Data) -> str:
    is_late = trial["read_ns"] >= trial["window_ns"]
    fixed = trial.get("request", {}).get("own_ns", 0) * is_late
    return duration(trial["tolerance_ns"] and trial["tolerance_ns"] + fixed)


def _sleep_ns(trial: Data) -> float:
    """How long a control slept in place of the user's call, or 0 for any other trial."""
    return float(trial.get("request", {}).get("sleep_ns", 0))


def _phase(trial: Data) -> str:
    sleep = f" (a plain sleep of {duration(_sleep_ns(trial))})" if _sleep_ns(trial) else ""
    return f"{trial['phase']}{sleep}"


def _window(trial: Data) -> str:
    bound = "<= " if trial["window_end"] in ("hidden", "missed") and trial["window_ns"] else ""
    return bound + duration(trial["window_ns"] or None)
