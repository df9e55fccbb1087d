"""Every claim on every accelerator that is found, beside a test with one sleep of 50 ms.

    python -m benchmarks.accelerators [RUNTIME ...]

Exits 1 if calibrate gives a wrong verdict.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.tally import FAIL, PASS
from calibrate import CalibrationError
from calibrate._runtimes import adapt
from calibrate._support.text import table
from calibrate._support.times import duration
from tests.runtimes.accelerators import KINDS, Missing, accelerator
from tests.runtimes.device_claims import TRIALS, applies, check

_SLEEP = 0.05
_HEADER = ("", "code", "verdict", "trials", "time", "with a profile", "50 ms sleep", "time")


# PyTorch's own strategy: queue 50 ms of work, act, and ask whether the work is still pending.
def _is_left_pending(device: Any, act: Callable[[Any], object]) -> bool:
    act(work := device.launch_for(_SLEEP))
    is_pending = not adapt(work).done()
    device.wait(work)
    return is_pending


def _does_not_wait(device: Any, holds: bool) -> bool:
    result, read = device.finished(1), device.read if holds else device.read_behind
    return _is_left_pending(device, lambda work: read(result))


def _waits(device: Any, holds: bool) -> bool:
    result = device.finished(1)
    return not _is_left_pending(device, device.wait if holds else lambda work: device.read(result))


def _returns_early(device: Any, holds: bool) -> bool:
    if not holds:  # as in the check, the launch has waited for a first step
        device.wait(device.launch_for(4 * _SLEEP))
    return _is_left_pending(device, lambda work: None)


# The other claims are not about whether work is pending, so that strategy cannot state them.
_WITH_A_SLEEP = {
    "does_not_wait": _does_not_wait,
    "is_prompt": _does_not_wait,
    "waits": _waits,
    "returns_early": _returns_early,
}


def _timed(function: Callable[[], Any]) -> tuple[Any, str]:
    began = time.perf_counter_ns()
    return function(), duration(time.perf_counter_ns() - began)


def _report(claim: str, device: Any, holds: bool, cache: str) -> Any:
    try:
        return check(claim, device, holds, cache=cache, profiles=False)
    except CalibrationError as error:
        return error.report


def _marked(verdict: str, holds: bool) -> str:
    return f"{verdict} (WRONG)" if verdict == (FAIL if holds else PASS) else verdict


def row(claim: str, device: Any, holds: bool) -> list[object]:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(_report, claim, device, holds, cache)
        (cold, took), (warm, warm_took) = _timed(run), _timed(run)
    verdicts = dict.fromkeys(_marked(each.cause or each.verdict, holds) for each in (cold, warm))
    sleep = ["-", "-"]
    if claim in _WITH_A_SLEEP:
        passed, sleep_took = _timed(partial(_WITH_A_SLEEP[claim], device, holds))
        sleep = [_marked(PASS if passed else FAIL, holds), sleep_took]
    code, trials = "correct" if holds else "broken", cold.to_dict()["trials"]
    return [claim, code, ", then ".join(verdicts), trials, took, warm_took, *sleep]


def main(names: list[str]) -> int:
    is_wrong = False
    for name in names or KINDS:
        try:
            device = accelerator(name)
        except Missing as error:
            print(f"\n{name}: {error}")
            continue
        print(f"\n{name}{', on the CPU' if device.is_a_cpu else ''}:", flush=True)
        device.wait(device.launch_for(_SLEEP))  # so that no time below includes finding its speed
        claims = [claim for claim in TRIALS if applies(claim, device)]
        rows = [row(claim, device, holds) for claim in claims for holds in (True, False)]
        print(*table(_HEADER, rows), sep="\n", flush=True)
        is_wrong |= any("WRONG" in str(each[2]) for each in rows)
    return int(is_wrong)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(KINDS):
        sys.exit(f"Unknown runtime {min(unknown)!r}. Choose from: {', '.join(KINDS)}.")
    sys.exit(main(sys.argv[1:]))
