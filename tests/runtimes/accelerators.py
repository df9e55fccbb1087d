"""One small interface over every device runtime, so that the same tests run on each."""

from __future__ import annotations

import importlib
import time
from functools import cache, cached_property

import numpy as np

from calibrate import successors


class Missing(Exception):
    """The runtime, or its device, is not on this machine."""


def _import(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Missing(f"{name} is not installed") from error


class Accelerator:
    """`launch` gives a handle for `wait`. `finished` gives a result for the two reads."""

    size = (1, 1 << 22)
    is_a_cpu = False  # then its work takes the host's own cores and CPU time
    launch_aside = None  # on a queue that can run beside the usual one

    def launch_for(self, seconds):
        """Work of about this length, whatever the device's clock."""
        return self.launch(max(1, round(seconds * self._units_a_second)))

    @cached_property
    def _units_a_second(self):
        size = 1
        while (took := min(self._time(size) for _ in range(3))) < 0.03:
            size *= 2
        return size / took

    def _time(self, size):
        began = time.perf_counter()
        self.wait(self.launch(size))
        return time.perf_counter() - began


class Mlx(Accelerator):
    def __init__(self):
        self.mx = _import("mlx.core")
        self.is_a_cpu = self.mx.default_device().type == self.mx.cpu
        self.aside = self.mx.new_stream(self.mx.default_device())

    def launch(self, size):
        return successors.on_mlx(size)

    def launch_aside(self, size):
        return successors.on_mlx(size, self.aside)

    def wait(self, array):
        self.mx.eval(array)

    def finished(self, token):
        self.mx.eval(result := self.mx.full((4,), token))
        return result

    def read(self, result):
        return result.tolist()

    def read_behind(self, result):
        return (result + 0).tolist()


class Wgpu(Accelerator):
    size = (1, 1 << 20)
    # lavapipe ends any loop at 65,535 turns, so the size is in workgroups.
    _SHADER = """
        @group(0) @binding(0) var<storage, read_write> state: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            var x = state[0] + id.x + 1u;
            for (var n = 0; n < 1000; n++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
            state[1] = x;
        }"""
    _WIDTH = 1024

    def __init__(self):
        self.wgpu = wgpu = _import("wgpu")
        adapters = wgpu.gpu.enumerate_adapters_sync()
        if not adapters:
            raise Missing("wgpu finds no adapter")
        adapter = min(adapters, key=lambda each: each.info["adapter_type"] == "CPU")
        self.is_a_cpu = adapter.info["adapter_type"] == "CPU"
        self.device = device = adapter.request_device_sync()
        compute = {"module": device.create_shader_module(code=self._SHADER)}
        self.pipeline = device.create_compute_pipeline(layout="auto", compute=compute)
        state = {"buffer": device.create_buffer(size=8, usage="STORAGE")}
        self.bindings = device.create_bind_group(
            layout=self.pipeline.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": state}],
        )

    def launch(self, size):
        encoder = self.device.create_command_encoder()
        work = encoder.begin_compute_pass()
        work.set_pipeline(self.pipeline)
        work.set_bind_group(0, self.bindings)
        rows, rest = divmod(size, self._WIDTH)
        work.dispatch_workgroups(self._WIDTH, rows)
        work.dispatch_workgroups(rest)
        work.end()
        self.device.queue.submit([encoder.finish()])
        return self.device.queue.on_submitted_work_done_async()

    def wait(self, promise):
        promise.sync_wait()

    def finished(self, token):
        values = np.full(4, token, np.int32)
        mapped = self.device.create_buffer_with_data(data=values, usage="MAP_READ")
        mapped.map_sync("READ")
        return mapped, self.device.create_buffer_with_data(data=values, usage="COPY_SRC")

    def read(self, result):
        return np.frombuffer(result[0].read_mapped(), np.int32)

    def read_behind(self, result):
        return np.frombuffer(self.device.queue.read_buffer(result[1]), np.int32)


class Torch(Accelerator):
    def __init__(self):
        self.torch = torch = _import("torch")
        if not torch.accelerator.is_available():
            raise Missing("PyTorch finds no accelerator")
        self.device = torch.accelerator.current_accelerator()
        self.usual, self.aside = torch.Stream(self.device), torch.Stream(self.device)

    def launch(self, size):
        return successors.on_torch(size, self.usual)

    def launch_aside(self, size):
        return successors.on_torch(size, self.aside)

    def wait(self, event):
        event.synchronize()

    def finished(self, token):
        result = self.torch.full((4,), token, device=self.device)
        self.torch.accelerator.synchronize()
        return result

    def read(self, result):
        with self.aside:
            return result.tolist()

    def read_behind(self, result):
        with self.usual:
            return result.tolist()


class Jax(Accelerator):
    def __init__(self):
        self.jax = _import("jax")
        if self.jax.default_backend() == "cpu":
            raise Missing("JAX finds no accelerator")

    def launch(self, size):
        return successors.on_jax(size)

    def wait(self, array):
        array.block_until_ready()

    def finished(self, token):
        return self.jax.device_put(np.full(4, token, np.int32)).block_until_ready()

    def read(self, result):
        return np.asarray(result)

    def read_behind(self, result):
        return np.asarray(result + 0)


class Cupy(Accelerator):
    def __init__(self):
        self.cupy = cupy = _import("cupy")
        if not cupy.is_available():
            raise Missing("CuPy finds no device")
        self.usual, self.aside = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))

    def launch(self, size):
        return successors.on_cupy(size, self.usual)

    def launch_aside(self, size):
        return successors.on_cupy(size, self.aside)

    def wait(self, event):
        event.synchronize()

    def finished(self, token):
        result = self.cupy.full(4, token, np.int32)
        self.cupy.cuda.Device().synchronize()
        return result

    def read(self, result):
        return result.get(stream=self.aside)

    def read_behind(self, result):
        return result.get(stream=self.usual)


KINDS = {"mlx": Mlx, "wgpu": Wgpu, "torch": Torch, "jax": Jax, "cupy": Cupy}


@cache
def accelerator(name):
    return KINDS[name]()
