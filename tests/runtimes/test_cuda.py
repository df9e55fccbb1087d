"""The CUDA paths. These need a GPU: `pytest -m gpu`."""

import asyncio
import ctypes
import os
import subprocess
import sys
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest

import calibrate
from calibrate.successors import on_torch

pytestmark = pytest.mark.gpu

SIZE = (1, 1 << 22)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return torch


@pytest.fixture
def cupy():
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("no CUDA device")
    return cupy


def read_beside_a_kernel(overlap, torch, read):
    result = torch.zeros(1, device="cuda")
    for trial in overlap.does_not_wait(size=SIZE):
        result.fill_(trial.token)
        torch.cuda.synchronize()
        with trial.during(on_torch(trial.size)):
            value = read(result)
        trial.verify(value)


def test_pinned_copy_on_a_side_stream_does_not_wait(overlap, torch):
    side, pinned = torch.cuda.Stream(), torch.empty(1, pin_memory=True)

    def read(result):
        with torch.cuda.stream(side):
            pinned.copy_(result, non_blocking=True)
        side.synchronize()
        return pinned

    read_beside_a_kernel(overlap, torch, read)


def test_item_on_the_busy_stream_is_a_violation(overlap, torch):
    with pytest.raises(calibrate.OrderingViolation):
        read_beside_a_kernel(overlap, torch, lambda result: result.item())


def test_a_device_synchronize_is_a_violation(overlap, torch):
    with pytest.raises(calibrate.OrderingViolation):
        read_beside_a_kernel(overlap, torch, lambda result: torch.cuda.synchronize() or result)


@pytest.fixture(params=[True, False], ids=["true", "false"])
def is_true(request):
    return request.param


def convicted_unless(is_true):
    return nullcontext() if is_true else pytest.raises(calibrate.OrderingViolation)


def test_only_the_busy_streams_synchronize_waits(overlap, torch, is_true):
    busy, other = torch.cuda.Stream(), torch.cuda.Stream()
    with convicted_unless(is_true):
        for trial in overlap.waits(size=SIZE):
            with trial.during(on_torch(trial.size, busy)):
                (busy if is_true else other).synchronize()


def test_a_launch_returns_early_unless_it_waits_for_most_of_its_work(overlap, torch, is_true):
    def launch(size):
        first = on_torch(size)
        last = on_torch(size // 4 + 1)
        if not is_true:
            first.synchronize()
        return last

    with convicted_unless(is_true):
        for trial in overlap.returns_early(size=SIZE):
            trial.call(launch, trial.size)


def test_a_synchronize_releases_the_gil_unless_called_with_it(overlap, torch, is_true):
    torch.cuda.synchronize()  # makes the context current on this thread
    with_the_gil = ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize
    with convicted_unless(is_true):
        for trial in overlap.releases_gil(size=SIZE):
            event = on_torch(trial.size)
            trial.call(event.synchronize if is_true else with_the_gil)


def test_a_synchronize_blocks_the_loop_unless_it_is_on_a_thread(overlap, torch, is_true):
    async def run(size):
        event = on_torch(size)
        await asyncio.to_thread(event.synchronize) if is_true else event.synchronize()

    async def main():
        for trial in overlap.does_not_block_loop(size=SIZE):
            await trial.call(run, trial.size)

    with convicted_unless(is_true):
        asyncio.run(main())


def test_two_kernels_overlap_only_on_two_streams(overlap, torch, is_true):
    first = torch.cuda.Stream()
    second = torch.cuda.Stream() if is_true else first
    with convicted_unless(is_true):
        for trial in overlap.runs_concurrently(size=SIZE):
            trial.together(*(partial(on_torch, trial.size, each) for each in (first, second)))


def kernel_of(torch, seconds):
    """Its event, at a clock of about a gigahertz. A blocking one lets its waiter sleep."""
    torch.cuda._sleep(round(seconds * 1e9))
    return torch.cuda.current_stream().record_event(torch.cuda.Event(blocking=True))


def test_a_query_is_prompt_and_a_synchronize_is_not(overlap, torch, is_true):
    with convicted_unless(is_true):
        for trial in overlap.is_prompt():
            event = kernel_of(torch, trial.seconds)
            trial.call(event.query if is_true else event.synchronize)
            event.synchronize()


def test_a_blocking_event_does_not_spin_and_a_loop_of_queries_does(overlap, torch, is_true):
    def poll(event):
        while not event.query():
            pass

    with convicted_unless(is_true):
        for trial in overlap.does_not_spin():
            event = kernel_of(torch, trial.seconds)
            trial.call(torch.cuda.Event.synchronize if is_true else poll, event)


def test_launch_blocking_is_a_calibration_failure_that_names_it(torch):
    test = f"{__file__}::{test_pinned_copy_on_a_side_stream_does_not_wait.__name__}"
    environment = os.environ | {"CUDA_LAUNCH_BLOCKING": "1"}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", test], env=environment, capture_output=True
    )
    assert run.returncode == 75
    assert b"CUDA_LAUNCH_BLOCKING=1 is set" in run.stdout


@pytest.mark.parametrize("on_the_busy_stream", [False, True])
def test_cupy_copies(overlap, cupy, on_the_busy_stream):
    busy, side = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    result = cupy.zeros(4, np.float32)
    pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(16), np.float32, 4)
    check, verdict = overlap.does_not_wait(size=SIZE), "pass"
    try:
        for trial in check:
            result.fill(trial.token)
            cupy.cuda.Device().synchronize()
            with trial.during(calibrate.successors.on_cupy(trial.size, busy)):
                result.get(stream=busy if on_the_busy_stream else side, out=pinned, blocking=True)
            trial.verify(pinned)
    except calibrate.OrderingViolation:
        verdict = "violation"
    assert verdict == ("violation" if on_the_busy_stream else "pass")
