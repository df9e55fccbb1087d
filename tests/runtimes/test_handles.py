"""What is taken for a handle, alone and in containers, and what is said of the rest."""

import asyncio
import multiprocessing
import os
import threading
import time
from collections import namedtuple
from concurrent.futures import Future
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import anyio
import numpy as np
import pytest
import trio

import calibrate
from calibrate._runtimes import adapt, may_be_queued, recognise
from calibrate._runtimes.nesting import DEEPEST

SPAWN = multiprocessing.get_context("spawn")


def handle_of(successor, done=None):
    return adapt(successor, done, None, None)


def drain(successor):
    handle = handle_of(successor)
    while not handle.done():
        (handle.block or time.sleep)(0.001)
    handle.wait()


def finished():
    future = Future()
    future.set_result(None)
    return future


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.mark.parametrize("make", [threading.Event, SPAWN.Event])
def test_an_event_is_done_when_it_is_set(make):
    handle = handle_of(event := make())
    assert not handle.done()
    event.set()
    assert handle.done()


def test_a_process_is_drained_and_its_failure_raised():
    receiver, sender = SPAWN.Pipe(duplex=False)
    process = SPAWN.Process(target=receiver.recv)
    with pytest.raises(calibrate.UsageError, match="not been started"):
        handle_of(process)
    process.start()
    assert not handle_of(process).done()
    sender.send(None)
    drain(process)
    assert process.exitcode == 0

    (process := SPAWN.Process(target=os._exit, args=(3,))).start()
    with pytest.raises(multiprocessing.ProcessError, match="status 3"):
        drain(process)


def test_an_async_result_is_drained_and_its_error_raised():
    gate = threading.Event()
    with ThreadPool(1) as pool:
        result = pool.map_async(gate.wait, [None])
        assert not handle_of(result).done()
        gate.set()
        drain(result)
        assert result.ready()
        with pytest.raises(ValueError, match="invalid literal"):
            drain(pool.apply_async(int, ["x"]))


def test_a_dask_future_is_drained_and_its_error_raised():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, distributed.Client(cluster) as client:
        gate = distributed.Event("gate")
        future = client.submit(lambda: distributed.Event("gate").wait())
        assert not handle_of(future).done()
        gate.set()
        drain(future)
        assert future.status == "finished"
        with pytest.raises(ValueError, match="invalid literal"):
            drain(client.submit(int, "x"))


@pytest.mark.parametrize(
    ("make", "backend"),
    [
        (asyncio.Event, "asyncio"),
        (trio.Event, "trio"),
        (anyio.Event, "asyncio"),
        (anyio.Event, "trio"),
    ],
)
def test_a_loops_event_is_awaited_alone_and_in_a_container(make, backend):
    async def main():
        event = make()
        handles = [handle_of(event), handle_of({"a": finished(), "b": event})]
        assert all(handle.awaited and not handle.done() for handle in handles)
        assert handle_of(event, done=bool).wait() is None
        event.set()
        for handle in handles:
            assert handle.done()
            await handle.wait()

    anyio.run(main, backend=backend)


def test_tasks_in_a_container_are_drained_and_their_errors_raised():
    async def fail():
        await asyncio.sleep(0)
        raise KeyError("mine")

    async def main():
        for trial in calibrate.does_not_wait("tasks", size=(1, 9), cache=False):
            async with trial.during([finished(), {"task": asyncio.create_task(fail())}]):
                pass

    with pytest.raises(KeyError, match="mine"):
        asyncio.run(main())


@pytest.mark.parametrize("find", [handle_of, recognise])
def test_any_nesting_waits_for_every_handle(jax, find):
    @jax.tree_util.register_dataclass
    @dataclass
    class State:
        weights: object
        saving: object

    future, array = Future(), jax.numpy.ones(4).block_until_ready()
    handle = find([finished(), {"step": 3, 1: (None, State([array, np.ones(1)], {future}))}])
    assert not handle.done()
    future.set_exception(KeyError("mine"))
    assert handle.done()
    assert handle.hardware().description["name"] == "jax"
    with pytest.raises(KeyError, match="mine"):
        handle.wait()


def test_random_keys_and_donated_arrays(jax):
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    before, during = jax.numpy.ones(4), jax.numpy.ones(4)
    handle = handle_of([during, before, step(before), jax.random.split(jax.random.key(0))])
    step(during)
    handle.wait()
    assert before.is_deleted()
    assert during.is_deleted()
    assert handle.done()
    assert handle.hardware().description["name"] == "jax"
    with pytest.raises(calibrate.UsageError, match="donated"):
        handle_of(before)


def test_a_users_own_handle_may_be_a_tuple_and_is_not_recognised_unasked():
    own = namedtuple("Own", "done wait")(False, print)
    assert not handle_of([finished(), own]).done()
    assert recognise(own) is None


@pytest.mark.parametrize(
    ("successor", "words"),
    [
        (None, "is None"),
        ([], "type list"),
        (3, "type int"),
        (np.ones(1), "type numpy.ndarray"),
        ([finished(), {"a": threading.Semaphore()}], "type threading.Semaphore"),
    ],
)
def test_an_unknown_handle_is_named(successor, words):
    with pytest.raises(calibrate.UsageError, match=words) as caught:
        handle_of(successor)
    assert "synchronize" not in str(caught.value)
    assert handle_of(successor, done=lambda _: True).done()


def test_a_coroutine_is_told_to_become_a_task():
    coroutine = asyncio.sleep(0)
    with pytest.raises(calibrate.UsageError, match=r"coroutine sleep\(\).*task"):
        handle_of(coroutine)
    coroutine.close()


def test_nesting_has_a_limit_and_a_container_is_entered_once():
    shared = finished()
    for _ in range(DEEPEST):
        shared = [shared, shared]
    assert handle_of(shared).done()
    with pytest.raises(calibrate.UsageError, match=f"over {DEEPEST} deep"):
        handle_of([shared])
    assert recognise([shared]) is None
    assert not may_be_queued([shared])
    circle = [finished()]
    circle.append(circle)
    assert handle_of(circle).done()


@pytest.mark.parametrize(
    "value", [None, 1, b"x", np.ones(2), [], {"a": [1.0]}, object(), Future, threading.Thread()]
)
def test_an_ordinary_value_is_no_handle_and_on_no_device(value):
    assert recognise(value) is None
    assert not may_be_queued(value)


@pytest.mark.parametrize("ask", [recognise, may_be_queued])
def test_an_endless_list_is_not_walked(ask):
    class Endless(list):
        def __iter__(self):
            return iter(int, 1)

    assert not ask(Endless())


def test_arrays_on_a_device_are_told_from_those_on_the_host(jax):
    torch = pytest.importorskip("torch")
    assert may_be_queued(jax.numpy.ones(1))
    assert may_be_queued({"a": list(range(999)), "b": (torch.empty(1, device="meta"),)})
    assert not may_be_queued([torch.ones(1)])
    assert recognise([torch.ones(1)]) is None
