"""What is particular to CUDA. These need a GPU: `pytest -m gpu`."""

import ctypes
import os
import subprocess
import sys
from contextlib import nullcontext

import pytest

import calibrate
from calibrate.successors import on_torch
from tests.runtimes.accelerators import accelerator

pytestmark = pytest.mark.gpu

SIZE = (1, 1 << 22)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return torch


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


def test_a_device_synchronize_is_a_violation(overlap, torch):
    with pytest.raises(calibrate.OrderingViolation):
        read_beside_a_kernel(
            overlap, torch, lambda result: torch.cuda.synchronize() or result.item()
        )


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


def test_a_synchronize_releases_the_gil_unless_called_with_it(overlap, torch, is_true):
    torch.cuda.synchronize()  # makes the context current on this thread
    with_the_gil = ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize
    with convicted_unless(is_true):
        for trial in overlap.releases_gil(size=SIZE):
            event = on_torch(trial.size)
            trial.call(event.synchronize if is_true else with_the_gil)


def kernel_of(torch, seconds):
    """A blocking event after it lets its waiter sleep."""
    device = accelerator("torch")
    device.launch_for(seconds)
    return device.usual.record_event(torch.Event(device.device, blocking=True))


def test_a_blocking_event_does_not_spin_and_a_loop_of_queries_does(overlap, torch, is_true):
    def poll(event):
        while not event.query():
            pass

    with convicted_unless(is_true):
        for trial in overlap.does_not_spin():
            event = kernel_of(torch, trial.seconds)
            trial.call(torch.Event.synchronize if is_true else poll, event)


def test_launch_blocking_is_a_calibration_failure_that_names_it(torch):
    test = f"{__file__}::{test_pinned_copy_on_a_side_stream_does_not_wait.__name__}"
    environment = os.environ | {"CUDA_LAUNCH_BLOCKING": "1"}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", test], env=environment, capture_output=True
    )
    assert run.returncode == 75
    assert b"CUDA_LAUNCH_BLOCKING=1 is set" in run.stdout
