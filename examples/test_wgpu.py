"""Reading a buffer that is already mapped does not wait. `read_buffer` queues a copy, and does."""

import numpy as np
import pytest

import calibrate

wgpu = pytest.importorskip("wgpu")

SHADER = """
@group(0) @binding(0) var<storage, read_write> state: u32;
@compute @workgroup_size(1) fn main() {
    var x = state + 1u;
    for (var n = 0; n < 10000; n++) { x = x * x + 1u; }
    state = x;
}"""


@pytest.fixture
def device():
    if not wgpu.gpu.enumerate_adapters_sync():
        pytest.skip("no adapter; Debian's mesa-vulkan-drivers has one for the CPU")
    return wgpu.utils.get_default_device()


@pytest.fixture
def launch(device):
    compute = {"module": device.create_shader_module(code=SHADER)}
    pipeline = device.create_compute_pipeline(layout="auto", compute=compute)
    state = {"binding": 0, "resource": device.create_buffer(size=4, usage="STORAGE")}
    bindings = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=[state])

    def launch(workgroups):
        encoder = device.create_command_encoder()
        work = encoder.begin_compute_pass()
        work.set_pipeline(pipeline)
        work.set_bind_group(0, bindings)
        work.dispatch_workgroups(workgroups)
        work.end()
        device.queue.submit([encoder.finish()])
        return device.queue.on_submitted_work_done_async()

    return launch


def test_a_mapped_buffer_does_not_wait(overlap, device, launch):
    for trial in overlap.does_not_wait(size=(1, 65_535)):
        result = device.create_buffer_with_data(data=np.int32([trial.token]), usage="MAP_READ")
        result.map_sync("READ")
        with trial.during(launch(trial.size)):
            value = result.read_mapped()
        trial.verify(value.cast("i"))


def test_read_buffer_is_a_violation(overlap, device, launch):
    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.does_not_wait(size=(1, 65_535)):
            result = device.create_buffer_with_data(data=np.int32([trial.token]), usage="COPY_SRC")
            with trial.during(launch(trial.size)):
                value = device.queue.read_buffer(result)
            trial.verify(value.cast("i"))
