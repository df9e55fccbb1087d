"""A copy on a second queue overlaps a kernel. One on the kernel's own queue waits for it."""

from functools import partial

import numpy as np
import pytest

import calibrate

cl = pytest.importorskip("pyopencl")

SIZE = (1, 1 << 24)


class Runtime:
    def __init__(self, context):
        self.context = context
        self.compute, self.copies = cl.CommandQueue(context), cl.CommandQueue(context)
        self.result = cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)

    def store(self, token):
        cl.enqueue_copy(self.compute, self.result, np.full(16, token, np.int32))

    def read(self, queue):
        values = np.empty(16, np.int32)
        cl.enqueue_copy(queue, values, self.result)
        return values


@pytest.fixture(scope="module")
def runtime():
    try:
        return Runtime(cl.create_some_context(interactive=False))
    except cl.Error as error:
        pytest.skip(f"no OpenCL device: {error}")


def read_beside_a_kernel(overlap, runtime, queue):
    for trial in overlap.does_not_wait(size=SIZE):
        runtime.store(trial.token)
        with trial.during(calibrate.successors.on_opencl(trial.size, runtime.compute)):
            values = runtime.read(queue)
        trial.verify(values)


def read_beside_a_held_kernel(overlap, runtime, queue):
    for trial in overlap.does_not_wait(gated=True):
        runtime.store(trial.token)
        gate = cl.UserEvent(runtime.context)
        trial.hold(partial(gate.set_status, cl.command_execution_status.COMPLETE))
        with trial.during(calibrate.successors.on_opencl(1, runtime.compute, wait_for=[gate])):
            values = runtime.read(queue)
        trial.verify(values)


@pytest.mark.parametrize("experiment", [read_beside_a_kernel, read_beside_a_held_kernel])
def test_copy_on_a_second_queue_does_not_wait(overlap, runtime, experiment):
    experiment(overlap, runtime, runtime.copies)


@pytest.mark.parametrize("experiment", [read_beside_a_kernel, read_beside_a_held_kernel])
def test_copy_on_the_same_queue_is_a_violation(overlap, runtime, experiment):
    with pytest.raises(calibrate.OrderingViolation):
        experiment(overlap, runtime, runtime.compute)


def test_finish_is_a_violation(overlap, runtime):
    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.does_not_wait(size=SIZE):
            with trial.during(calibrate.successors.on_opencl(trial.size, runtime.compute)):
                runtime.compute.finish()
