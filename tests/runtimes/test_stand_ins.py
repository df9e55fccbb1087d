"""Accelerator paths, on stand-ins that behave as each library's source does. No hardware runs."""

import importlib
import re
import sys
from contextlib import nullcontext
from functools import partial
from types import ModuleType, SimpleNamespace

import pytest

from calibrate import UsageError, successors
from calibrate._device import cards
from calibrate._runtimes import adapt, may_be_queued, products

NO_UUID = "00000000-0000-0000-0000-000000000000"


def handle_of(successor):
    return adapt(successor, None, None, None)


def forbidden(*_):
    pytest.fail("this call blocks or crashes on the real back end")


@pytest.fixture
def torch(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(products, "SIDE", 8)
    importlib.import_module("calibrate._runtimes.torch")._matrices.cache_clear()
    return torch


@pytest.fixture
def rows_multiplied(torch, monkeypatch):
    """Real products, but on the CPU."""
    rows, eye, mm = [], torch.eye, torch.mm
    monkeypatch.setattr(torch, "eye", lambda side, device: eye(side))
    monkeypatch.setattr(torch, "mm", lambda a, b, out: rows.append(len(mm(a, b, out=out))))
    return rows


@pytest.fixture
def npu(torch, monkeypatch):
    """torch_npu, with the third of its cards current. Cards 0 and 1 are alike."""

    # Naming a back end cannot be undone, so devices are plain records here.
    class Device(SimpleNamespace):
        def __init__(self, type, index=None):
            super().__init__(type=type, index=index)

        __hash__ = object.__hash__

    class Event(SimpleNamespace):
        __module__ = "torch_npu.npu.streams"
        query = synchronize = bool

    class Stream(Event):
        query = forbidden

        def record_event(self):
            return Event(device=self.device)

    module = ModuleType("torch_npu.npu")
    module.card = lambda index: Stream(device=Device("npu", index))
    module.current_stream = lambda: module.card(2)
    module.current_device = lambda: 2
    module.is_initialized = lambda: True
    module.stream = nullcontext
    module.get_device_properties = lambda index: SimpleNamespace(
        name=f"Ascend {index // 2}", total_memory=1, uuid=NO_UUID
    )
    monkeypatch.setattr(sys.modules["calibrate._runtimes.torch"], "torch", proxy := Proxy(torch))
    proxy.device, proxy.get_device_module = Device, lambda device=None: module
    monkeypatch.setattr(torch.version, "cann", "8.1.RC1", raising=False)
    monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)
    return module


class Proxy:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return getattr(self._module, name)


def test_an_ascend_stream_is_asked_through_an_event(npu):
    assert handle_of(npu.card(0)).done() is False


def test_ascend_cards_without_uuids_have_their_own_locks_however_selected(npu, monkeypatch):
    first, twin, other = (handle_of(npu.card(index)).hardware() for index in range(3))
    assert first.description == twin.description != other.description
    assert first.description["cann"] == "8.1.RC1"
    assert len({first.card, twin.card, other.card}) == 3
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1,2")
    assert handle_of(npu.card(0)).hardware().card == twin.card


def test_sleep_is_used_where_it_works(npu, rows_multiplied):
    cycles = []
    npu._sleep = cycles.append
    successors.on_torch(3)
    assert cycles[-1] == 6000
    assert not rows_multiplied


def test_where_sleep_raises_many_units_share_a_launch(npu, rows_multiplied):
    def sleep(cycles):
        raise RuntimeError("aclnnSleep or aclnnSleepGetWorkspaceSize not in libopapi.so")

    npu._sleep = sleep
    assert handle_of(successors.on_torch(21)).hardware().card == "npu 2"
    assert rows_multiplied == [8, 8, 4, 1]


@pytest.mark.parametrize("has_a_result_future", [False, True])
def test_a_work_takes_the_ranks_card_without_opening_its_future(torch, npu, has_a_result_future):
    class Coalesced(torch.distributed.Work):
        result = forbidden

        def get_future_result(self):
            if not has_a_result_future:
                raise RuntimeError("Work::getFutureResult() not implemented.")

        def get_future(self):
            return forbidden() if has_a_result_future else SimpleNamespace(value=forbidden)

    hardware = handle_of(Coalesced()).hardware()
    assert (hardware.description["model"], hardware.card) == ("Ascend 1", "npu 2")
    npu.is_initialized = lambda: False
    assert not handle_of(Coalesced()).hardware().description


def test_mps_needs_no_streams(torch, monkeypatch, rows_multiplied):
    """On the real torch.mps, less its native calls."""
    calls = []
    for name in ("acquireEvent", "releaseEvent", "recordEvent", "queryEvent"):
        monkeypatch.setattr(
            torch._C, f"_mps_{name}", lambda _, name=name: calls.append(name) or 0, raising=False
        )
    monkeypatch.setattr(torch, "get_device_module", lambda device=None: torch.mps)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    handle = handle_of(successors.on_torch(3))
    assert not handle.done()
    assert calls == ["acquireEvent", "recordEvent", "queryEvent"]
    assert rows_multiplied == [2, 1]
    assert handle.hardware().description["name"] == "torch.mps"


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


def test_one_card_has_one_name_under_every_framework(torch, cupy, monkeypatch):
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


def test_a_build_for_an_accelerator_that_is_missing_is_refused(npu):
    npu.is_available, npu.current_stream = lambda: False, forbidden
    with pytest.raises(UsageError, match="built for npu, but finds no device"):
        successors.on_torch(1)
