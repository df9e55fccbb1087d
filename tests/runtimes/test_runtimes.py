"""One set of tests over every runtime that `during` knows."""

import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress

import numpy as np
import pytest

import calibrate
from calibrate import successors
from calibrate._runtimes import adapt
from calibrate._runtimes.host import work


def future():
    return successors.on_thread, Future.result, None


def thread():
    def launch(size):
        thread = threading.Thread(target=work, args=(size,))
        thread.start()
        return thread

    return launch, threading.Thread.join, None


def event():
    def launch(size):
        ended = threading.Event()
        successors.on_thread(size).add_done_callback(lambda _: ended.set())
        return ended

    return launch, threading.Event.wait, None


def process():
    return lambda size: subprocess.Popen(["sleep", f"{size / 1e5:f}"]), subprocess.Popen.wait, None


def opencl_queue():
    cl = pytest.importorskip("pyopencl")
    try:
        return cl.CommandQueue(cl.create_some_context(interactive=False))
    except cl.Error as error:
        pytest.skip(f"no OpenCL device: {error}")


def opencl():
    queue = opencl_queue()
    return lambda size: successors.on_opencl(size, queue), lambda event: event.wait(), "opencl"


def jax_pytree():
    jax = pytest.importorskip("jax")
    return lambda size: {"x": [successors.on_jax(size)]}, jax.block_until_ready, "jax"


def torch_cuda():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return successors.on_torch, lambda event: event.synchronize(), "torch.cuda"


def torch_stream():
    launch, wait, name = torch_cuda()
    stream = sys.modules["torch"].Stream(device="cuda")
    return lambda size: launch(size, stream) and stream, wait, name


def cupy():
    if not pytest.importorskip("cupy").is_available():
        pytest.skip("no CUDA device")
    return successors.on_cupy, lambda event: event.synchronize(), "cupy"


ON_A_GPU = [pytest.param(each, marks=pytest.mark.gpu) for each in (torch_cuda, torch_stream, cupy)]


@pytest.fixture(params=[future, thread, event, process, opencl, jax_pytree, *ON_A_GPU])
def runtime(request):
    return request.param()


def check_of(claim, launch, read):
    check = claim("runtime", size=(1, 1 << 22))
    with suppress(calibrate.OrderingViolation):
        for trial in check:
            successor = launch(trial.size)
            with trial.during(successor):
                read(successor)
            assert adapt(successor, None, None, None).done()
    return check.report


def test_an_empty_read_passes_on_the_right_device(runtime):
    launch, _, name = runtime
    report = check_of(calibrate.does_not_wait, launch, lambda successor: None)
    assert report.verdict == "pass", str(report)
    identity = report.to_dict()["device"]["runtime"]
    assert identity.get("name") == name
    assert not name or all(identity[key] for key in ("model", "driver", "version"))


def test_the_runtimes_own_wait_waits(runtime):
    launch, wait, _ = runtime
    report = check_of(calibrate.waits, launch, wait)
    assert report.verdict == "pass", str(report)


def test_a_read_that_starves_on_a_full_opencl_device_is_a_violation():
    cl, queue = pytest.importorskip("pyopencl"), opencl_queue()
    copies, context = cl.CommandQueue(queue.context), queue.context
    source = """__kernel void fill(__global uint *out, uint steps) {
        uint x = get_global_id(0) + 1;
        for (uint i = 0; i < steps; i++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
        out[get_global_id(0)] = x;
    }"""
    kernel, items = cl.Program(context, source).build().fill, 64 * queue.device.max_compute_units
    scratch, result = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * items) for _ in range(2))
    report = check_of(
        calibrate.does_not_wait,
        lambda size: kernel(queue, (items,), (1,), scratch, np.uint32(size)),
        lambda _: cl.enqueue_copy(copies, np.empty(1, np.int32), result),
    )
    # A GPU has copy engines, so there this read does not starve.
    assert report.verdict == ("violation" if queue.device.type & cl.device_type.CPU else "pass")


@pytest.mark.parametrize("size", [0, 1.5, 1 << 40])
def test_a_ready_made_successor_refuses_a_bad_size(size):
    with pytest.raises(calibrate.UsageError, match="size"):
        successors.on_thread(size)


def test_a_missing_framework_says_where_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.delitem(sys.modules, "calibrate._runtimes.cupy", raising=False)
    with pytest.raises(calibrate.UsageError, match="CuPy for your CUDA"):
        successors.on_cupy(1)
