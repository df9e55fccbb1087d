"""A trial of each claim on an `Accelerator`: of code that keeps the claim, or that breaks it."""

from __future__ import annotations

import asyncio
import inspect
import time
from concurrent import futures
from contextlib import suppress
from functools import partial

import calibrate
from calibrate._runtimes import adapt
from calibrate._runtimes.handle import in_background
from tests.measure.gil import sleep_with_the_gil


def does_not_wait(trial, device, holds):
    result, read = device.finished(trial.token), device.read if holds else device.read_behind
    with trial.during(device.launch(trial.size)):
        value = read(result)
    trial.verify(value)


def waits(trial, device, holds):
    result = device.finished(trial.token)
    with trial.during(work := device.launch(trial.size)):
        device.wait(work) if holds else device.read(result)


def returns_early(trial, device, holds):
    def launch_in_two_steps(size):
        device.wait(device.launch(size))
        return device.launch(size // 4 + 1)

    trial.call(device.launch if holds else launch_in_two_steps, trial.size)


def runs_concurrently(trial, device, holds):
    second = device.launch_aside if holds else device.launch
    trial.together(partial(device.launch, trial.size), partial(second, trial.size))


def releases_gil(trial, device, holds):
    def poll_with_the_gil(work):
        waiting = in_background(partial(device.wait, work))
        while not waiting.done():
            sleep_with_the_gil(50_000)

    trial.call(device.wait if holds else poll_with_the_gil, device.launch(trial.size))


async def does_not_block_loop(trial, device, holds):
    async def run(size):
        work = device.launch(size)
        await asyncio.to_thread(device.wait, work) if holds else device.wait(work)

    await trial.call(run, trial.size)


def is_prompt(trial, device, holds):
    result, work = device.finished(1), device.launch_for(trial.seconds)
    trial.call(device.read if holds else device.read_behind, result)
    device.wait(work)


def times_out(trial, device, holds):
    waiting = in_background(partial(device.wait, device.launch_for(2 * trial.seconds + 0.02)))
    trial.call(futures.wait, [waiting], trial.seconds if holds else None)
    waiting.result()


def does_not_spin(trial, device, holds):
    def poll(pause):
        while not is_done():
            pause()

    is_done = adapt(device.launch_for(trial.seconds)).done
    trial.call(poll, partial(time.sleep, 0.001) if holds else int)


TRIALS = {
    each.__name__: each
    for each in (
        *(does_not_wait, waits, returns_early, runs_concurrently, releases_gil),
        *(does_not_block_loop, is_prompt, times_out, does_not_spin),
    )
}
_IN_SECONDS = ("is_prompt", "times_out", "does_not_spin")


def applies(claim, device):
    if claim == "does_not_spin":  # it counts the whole process's CPU time
        return not device.is_a_cpu
    return claim != "runs_concurrently" or device.launch_aside is not None


def check(claim, device, holds, **keywords):
    """The report of a pass or a violation. A calibration failure is raised."""
    size = {} if claim in _IN_SECONDS else {"size": device.size}
    trials = getattr(calibrate, claim)(claim, **size | keywords)
    body = partial(TRIALS[claim], device=device, holds=holds)

    async def on_a_loop():
        for trial in trials:
            await body(trial)

    with suppress(calibrate.OrderingViolation):
        if inspect.iscoroutinefunction(body):
            asyncio.run(on_a_loop())
        else:
            for trial in trials:
                body(trial)
    return trials.report
