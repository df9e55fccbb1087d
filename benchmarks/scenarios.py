"""Every real runtime that runs on a CPU, each with a correct read and one that waits.

A unit of size is scaled to be of the order of a microsecond, so that a fixed guess is fair.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from calibrate import successors
from calibrate._runtimes.host import work

Scenario = Iterator[tuple[Callable[[int], Any], Callable[[], Any]]]  # launch, read

LARGEST = 1 << 20
_SPAWN = multiprocessing.get_context("spawn")
_worker: dict[str, Any] = {}


def _work_under(lock: Any, size: int) -> None:
    with lock or _worker["lock"]:
        work(size // 4 + 1)


def _keep(lock: Any) -> None:
    _worker["lock"] = lock


def _reader(lock: Any, waits: bool) -> Callable[[], None]:
    def read() -> None:
        with lock if waits else threading.Lock():
            pass

    return read


@contextmanager
def thread_pool(waits: bool) -> Scenario:
    lock = threading.Lock()
    with ThreadPoolExecutor(1) as pool:
        yield lambda size: pool.submit(_work_under, lock, size), _reader(lock, waits)


@contextmanager
def process_pool(waits: bool) -> Scenario:
    lock = _SPAWN.Lock()
    with ProcessPoolExecutor(1, _SPAWN, initializer=_keep, initargs=(lock,)) as pool:
        yield lambda size: pool.submit(_work_under, None, size), _reader(lock, waits)


@contextmanager
def asyncio_tasks(waits: bool) -> Scenario:
    lock = asyncio.Lock()

    async def run(size: int) -> None:
        async with lock:
            for _ in range(size // 4 + 1):
                await asyncio.sleep(0)

    async def read() -> None:
        async with lock if waits else asyncio.Lock():
            pass

    yield lambda size: asyncio.create_task(run(size)), read


@contextmanager
def sqlite(waits: bool) -> Scenario:
    def connect() -> closing[sqlite3.Connection]:
        return closing(
            sqlite3.connect(f"{folder}/db", isolation_level=None, check_same_thread=False)
        )

    def write(size: int) -> None:
        writer.execute("BEGIN EXCLUSIVE")
        work(size // 4 + 1)
        writer.execute("COMMIT")

    with (
        tempfile.TemporaryDirectory() as folder,
        connect() as writer,
        connect() as reader,
        ThreadPoolExecutor(1) as pool,
    ):
        mode = "DELETE" if waits else "WAL"
        writer.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE result (token)")
        yield (
            lambda size: pool.submit(write, size),
            lambda: reader.execute("SELECT * FROM result").fetchall(),
        )


@contextmanager
def opencl(waits: bool) -> Scenario:
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    compute, copies = cl.CommandQueue(context), cl.CommandQueue(context)
    result, values = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4), np.empty(1, np.int32)
    yield (
        lambda size: successors.on_opencl(2 * size, compute),
        lambda: cl.enqueue_copy(compute if waits else copies, values, result),
    )


@contextmanager
def jax_cpu(waits: bool) -> Scenario:
    import jax

    result = jax.device_put(np.zeros(4096, np.float32))
    yield (
        lambda size: successors.on_jax(2 * size),
        lambda: float(result[0]) if waits else np.asarray(result),
    )


@contextmanager
def mpi(waits: bool) -> Scenario:
    """One rank, whose worker thread computes and then sends to it."""
    os.environ.setdefault("UCX_TLS", "self,sm")
    from mpi4py import MPI

    requests = [MPI.REQUEST_NULL, MPI.REQUEST_NULL]

    def launch(size: int) -> Any:
        requests[1] = MPI.COMM_SELF.Irecv(np.zeros(1), 0)
        pool.submit(lambda: (work(size // 4 + 1), MPI.COMM_SELF.Send(np.zeros(1), 0)))
        return requests[1]

    with ThreadPoolExecutor(1) as pool:
        yield launch, lambda: MPI.Request.Waitall(requests) if waits else requests[0].Wait()


def _join_gloo(rank: int, folder: str) -> tuple[Any, Any]:
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    return dist, torch.zeros(LARGEST * 128)


def _gloo_peer(folder: str, sizes: Any, waits: bool) -> None:
    dist, field = _join_gloo(1, folder)
    for size in iter(sizes.recv, None):
        dist.all_reduce(field[: size * 128])
        if waits:
            dist.barrier()
    dist.destroy_process_group()


@contextmanager
def gloo(waits: bool) -> Scenario:
    """Two ranks, of which the second only does as the first does."""
    ours, theirs = _SPAWN.Pipe()
    barriers: list[Callable[[], Any]] = []

    def launch(size: int) -> Any:
        ours.send(size)
        barriers.extend([dist.barrier] * waits)
        return dist.all_reduce(field[: size * 128], async_op=True)

    def read() -> Any:
        # The peer makes one barrier a launch, however often the read is repeated.
        return barriers.pop()() if barriers else result.item()

    with tempfile.TemporaryDirectory() as folder:
        peer = _SPAWN.Process(target=_gloo_peer, args=(folder, theirs, waits), daemon=True)
        peer.start()
        dist, field = _join_gloo(0, folder)
        result = field[:1].clone()
        yield launch, read
        ours.send(None)
        peer.join()
        dist.destroy_process_group()


SCENARIOS = {
    "thread pool": thread_pool,
    "process pool": process_pool,
    "asyncio": asyncio_tasks,
    "SQLite": sqlite,
    "OpenCL": opencl,
    "JAX": jax_cpu,
    "MPI": mpi,
    "gloo": gloo,
}
