"""Real streams and events, of a back end that PyTorch lets Python make. It has no hardware.

A back end is for life, so test_torch.py runs this file in a process of its own.
"""

from types import SimpleNamespace

import pytest
import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from calibrate import UsageError, successors
from calibrate._runtimes import adapt, products
from calibrate._runtimes import torch as ours

# No module at all, so it has no name to go by, and no streams or events of its own.
BACK_END = SimpleNamespace(is_available=lambda: True, is_initialized=lambda: True)
_setup_privateuseone_for_python_backend("npu", backend_module=BACK_END)


def forbidden(*_):
    pytest.fail("this call blocks, lies or crashes on some real back end")


@pytest.fixture(autouse=True)
def offer(monkeypatch):
    for cached in (ours._can_sleep, ours._matrices, ours._require_a_device):
        cached.cache_clear()
    monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)
    return lambda name, value: monkeypatch.setattr(BACK_END, name, value, raising=False)


@pytest.fixture
def rows_multiplied(monkeypatch):
    """Real products, but on the CPU."""
    rows, eye, mm = [], torch.eye, torch.mm
    monkeypatch.setattr(products, "SIDE", 8)
    monkeypatch.setattr(torch, "eye", lambda side, device: eye(side))
    monkeypatch.setattr(torch, "mm", lambda a, b, out: rows.append(len(mm(a, b, out=out))))
    return rows


def test_a_stream_is_asked_through_an_event():
    class Stream(torch.Stream):
        query = synchronize = forbidden

    handle = adapt(Stream(device="npu"))
    assert handle.done()
    handle.wait()
    assert handle.hardware().description["name"] == "torch.npu"


def test_an_event_that_does_not_know_its_device_has_the_current_one():
    class Event(torch.Event):
        device = None

    assert adapt(Event("npu")).hardware().card == "npu 0"


def test_cards_without_uuids_have_their_own_locks_however_selected(offer, monkeypatch):
    def properties(index):
        return SimpleNamespace(name=f"Ascend {index // 2}", uuid="00000000-0000")

    offer("get_device_properties", properties)
    monkeypatch.setattr(torch.version, "cann", "8.1.RC1", raising=False)
    first, twin, other = (ours._hardware(torch.device("npu", index)) for index in range(3))
    assert first.description == twin.description != other.description
    assert first.description["cann"] == "8.1.RC1"
    assert len({first.card, twin.card, other.card}) == 3
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1,2")
    assert adapt(torch.Stream(device="npu")).hardware().card == twin.card


@pytest.mark.parametrize("is_given", [False, True])
def test_sleep_is_used_where_it_works(offer, rows_multiplied, is_given):
    offer("_sleep", (cycles := []).append)
    event = successors.on_torch(3, torch.Stream(device="npu") if is_given else None)
    assert (type(event), event.device.type) == (torch.Event, "npu")
    assert cycles[-1] == 6000
    assert not rows_multiplied


@pytest.mark.parametrize("has_sleep", [False, True])
def test_without_a_sleep_that_works_many_units_share_a_launch(offer, rows_multiplied, has_sleep):
    def sleep(cycles):
        raise RuntimeError("aclnnSleep or aclnnSleepGetWorkspaceSize not in libopapi.so")

    if has_sleep:
        offer("_sleep", sleep)
    assert adapt(successors.on_torch(21)).done()
    assert rows_multiplied == [8, 8, 4, 1]


@pytest.mark.parametrize("has_a_result_future", [False, True])
def test_a_work_takes_the_ranks_card_without_opening_its_future(offer, has_a_result_future):
    class Coalesced(torch.distributed.Work):
        result = forbidden

        def get_future_result(self):
            if not has_a_result_future:
                raise RuntimeError("Work::getFutureResult() not implemented.")

        def get_future(self):
            return forbidden() if has_a_result_future else SimpleNamespace(value=forbidden)

    assert adapt(Coalesced()).hardware().card == "npu 0"
    offer("is_initialized", lambda: False)
    assert not adapt(Coalesced()).hardware().description


def test_a_build_for_an_accelerator_that_is_missing_is_refused(offer):
    offer("is_available", lambda: False)
    with pytest.raises(UsageError, match="built for npu, but finds no device"):
        successors.on_torch(1)
