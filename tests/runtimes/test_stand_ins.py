"""Accelerator paths, on stand-ins that behave as each library's source does. No hardware runs."""

import importlib
import re
import sys
from functools import partial
from types import SimpleNamespace

import pytest

from calibrate import successors
from calibrate._device import cards
from calibrate._runtimes import adapt, may_be_queued, products


def handle_of(successor):
    return adapt(successor, None, None, None)


@pytest.fixture
def cupy(monkeypatch):
    def synchronize(self):
        raise RuntimeError("cudaErrorIllegalAddress")

    # Here a pointer is also the status that its query returns.
    body = {"__module__": "cupy.cuda.stream", "synchronize": synchronize}
    kinds = {name: type(name, (SimpleNamespace,), body) for name in ("Event", "Stream")}
    runtime = SimpleNamespace(
        eventQuery=int,
        streamQuery=int,
        getDeviceProperties=lambda _: {"name": b"card", "totalGlobalMem": 1},
        driverGetVersion=int,
        runtimeGetVersion=int,
    )
    cuda = SimpleNamespace(
        **kinds, ExternalStream=(), runtime=runtime, Device=lambda id: SimpleNamespace(id=id)
    )
    module = SimpleNamespace(cuda=cuda, ndarray=type("ndarray", (), {}), __version__="13")
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.delitem(sys.modules, "calibrate._runtimes.cupy", raising=False)
    yield module
    sys.modules.pop("calibrate._runtimes.cupy", None)


@pytest.mark.parametrize("kind", ["Event", "Stream"])
def test_a_faulting_cupy_kernel_ends_and_raises(cupy, kind):
    ended, running, faulted = (
        handle_of(getattr(cupy.cuda, kind)(ptr=status)) for status in (0, 600, 700)
    )
    assert (ended.done(), running.done(), faulted.done()) == (True, False, True)
    with pytest.raises(RuntimeError, match="IllegalAddress"):
        faulted.wait()


def test_a_cupy_array_is_on_a_device(cupy):
    assert may_be_queued([cupy.ndarray()])


def test_one_card_has_one_name_under_every_framework(cupy, monkeypatch):
    torch = pytest.importorskip("torch")
    pytest.importorskip("jax")
    monkeypatch.setattr(cards, "of_gpu", "card {}".format)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="a"))
    event = type("Event", (SimpleNamespace,), {"__module__": "torch.cuda.streams"})
    client = SimpleNamespace(platform_version="cuda")
    of_jax = SimpleNamespace(
        platform="gpu", id=9, local_hardware_id=1, device_kind="card", client=client
    )
    found = [
        handle_of(event(query=bool, synchronize=bool, device=torch.device("cuda:1"))).hardware(),
        handle_of(cupy.cuda.Stream(device_id=1)).hardware(),
        importlib.import_module("calibrate._runtimes.jax")._hardware(of_jax),
    ]
    assert {hardware.card for hardware in found} == {"card 1"}


def test_on_a_gpu_jax_gets_only_loops_whose_count_xla_knows(monkeypatch):
    """The GPU's programs, compiled for the CPU."""
    pytest.importorskip("jax")
    ours = importlib.import_module("calibrate._runtimes.jax")
    programs, compiled = [], ours._compiled.__wrapped__
    monkeypatch.setattr(products, "SIDE", 8)
    monkeypatch.setattr(ours, "_operands", ours._operands.__wrapped__)
    monkeypatch.setattr(ours, "_compiled", lambda *a: programs.append(compiled(*a)) or programs[-1])
    monkeypatch.setattr(ours, "_is_on_a_gpu", lambda _: True)
    assert successors.on_jax(512 + 64 + 2) == 1
    lines = [line for each in programs for line in each.as_text().splitlines() if " while(" in line]
    counts = [re.findall(r'known_trip_count":{"n":"(\d+)', line) for line in lines]
    assert counts == [["64"], ["8"]]
    lowered = ours.jax.jit(partial(ours._multiply, 64)).lower(*ours._operands(None))
    assert "precision = [HIGHEST, HIGHEST]" in lowered.as_text()


def test_a_check_on_a_gpu_compiles_few_programs_for_jax():
    sizes = sorted({round(1.01**n) for n in range(1394)})  # up to 2**20
    plans = [products.few_powers_of_eight(size) for size in sizes]
    assert len({units for plan in plans for units in plan}) == 5
    assert max(map(len, plans)) <= 14
    assert list(map(sum, plans)) == sorted(map(sum, plans))
    assert all(7 / 8 < sum(plan) / size <= 1 for size, plan in zip(sizes, plans) if size >= 512)
