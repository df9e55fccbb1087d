"""What a type checker makes of a user's test. Each line that ends in "mistake" must be refused."""

import re

import pytest

from tests.conftest import ROOT

PROGRAM = """
import asyncio, queue, time, zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
import calibrate

def number() -> int: return 1
def scaled(*, by: int) -> int: return by
async def fetch(delay: float) -> str: return ""
def helper(trial: calibrate.Trial, check: calibrate.Check) -> None: ...

async def main(overlap: calibrate.Overlap, pool: ThreadPoolExecutor, handle: Any) -> None:
    overlap.is_prompt(size=(1, 2))  # mistake
    overlap.does_not_spin(within=1)  # mistake
    overlap.times_out(seconds=(1, 3))
    overlap.times_out(seconds=3)  # mistake
    overlap.waits(margn=1)  # mistake
    for trial in (check := overlap.is_prompt(within=0.1)):
        one: int = trial.call(queue.Queue[int]().get, True, trial.seconds)
        text: str = await trial.call(fetch, trial.seconds)
        trial.call(pool.submit, time.sleep, trial.seconds)
        numbers: list[int] = trial.throughout(handle, number)
        numbers = trial.throughout(handle, lambda: pool.submit(number))
        numbers = await trial.throughout(handle, number)
        numbers = trial.at_once(number, number)
        texts: list[str] = await trial.at_once(*[partial(fetch, 1)] * 2)
        one = trial.call(queue.Queue[int]().get, timeout=trial.seconds)
        text = await trial.call(fetch, delay=trial.seconds)
        trial.call(pool.shutdown, wait=False)
        one = trial.call(scaled, by=2, wait=lambda handle: None)
        one = trial.call(scaled, by=2, done=bool)
        numbers = trial.throughout(handle, scaled, by=2)
        numbers = trial.throughout(handle, scaled, by=2, started=bool)
        numbers = trial.throughout(handle, lambda: pool.submit(number), done=bool)
        texts = await trial.throughout(handle, fetch, delay=1, wait=print)
        trial.call(scaled, by="two")  # mistake
        trial.call(scaled, times=2)  # mistake
        trial.call(number, wait=False)  # mistake
        trial.call(scaled, by=2, done=bool).upper()  # mistake
        trial.throughout(handle, scaled, by="two")  # mistake
        trial.throughout(handle, number, done=True)  # mistake
        trial.call(zlib.compress, "text")  # mistake
        trial.call(number).upper()  # mistake
        trial.call(number, 1)  # mistake
        trial.call(number())  # mistake
        trial.call(fetch, 1)  # mistake
        await trial.call(number)  # mistake
        trial.throughout(handle, number)[0].upper()  # mistake
        trial.at_once(number, number)[0].upper()  # mistake
    assert check.report.verdict == "pass" or check.report.profile == "hit"
    if overlap.waits().report.verdict == "passed": ...  # mistake
    for step in (blocking := overlap.does_not_block_loop()):
        await step.call(time.sleep, 1)
        text = await step.call(fetch, 1)
        text = await step.call(fetch, delay=step.seconds)
        await step.call(fetch, dealy=1)  # mistake
        step.call(number)  # mistake
        helper(step, blocking)
"""


def test_mypy_refuses_the_mistakes_and_nothing_else(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    output, _, _ = mypy.run(["--strict", "--follow-imports=silent", "-c", PROGRAM])
    lines = enumerate(PROGRAM.splitlines(), 1)
    mistakes = {str(number) for number, line in lines if line.endswith("mistake")}
    assert set(re.findall(r"<string>:(\d+): error", output)) == mistakes, output
