"""Real subjects of the claims about a call or a pair. Each takes a size of about a microsecond."""

from __future__ import annotations

import asyncio
import hashlib
import os
import ssl
import threading
import time
import zlib
from concurrent.futures import Future, ThreadPoolExecutor

_POOL, _LOCK = ThreadPoolExecutor(2), threading.Lock()
_DATA = memoryview(os.urandom(1 << 25))


def compress(size: int) -> None:
    zlib.compress(_DATA[: 32 * size])


def derive_key(size: int) -> None:
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2 * size)


def add_up(size: int) -> None:
    sum(range(48 * size))


def in_python(size: int) -> None:
    for _ in range(32 * size):
        pass


def holds_for_a_third(size: int) -> None:
    add_up(size // 3 + 1)
    derive_key(2 * size // 3 + 1)


def nap(size: int) -> None:
    time.sleep(size / 1e6)


def nap_under_a_lock(size: int) -> None:
    with _LOCK:
        nap(size)


def submit(size: int) -> Future[None]:
    return _POOL.submit(derive_key, size)


def submit_late(size: int) -> Future[None]:
    derive_key(9 * size // 10 + 1)
    return submit(size // 10 + 1)


async def in_a_thread(size: int) -> None:
    await asyncio.to_thread(compress, size)


async def sleeps(size: int) -> None:
    await asyncio.sleep(size / 1e6)


async def on_the_loop(size: int) -> None:
    compress(size)


async def naps_on_the_loop(size: int) -> None:
    nap(size)


async def loads_certificates(size: int) -> None:
    ssl.create_default_context()
    await sleeps(size)


async def thread_holds_the_gil(size: int) -> None:
    await asyncio.to_thread(add_up, size)


def pair(first: object, second: object) -> object:
    return lambda size: (lambda: _POOL.submit(first, size), lambda: _POOL.submit(second, size))


# Claim: name: the subject, and whether the claim is true of it.
SUBJECTS = {
    "returns_early": {"submit": (submit, True), "blocks for 90%": (submit_late, False)},
    "releases_gil": {
        "zlib": (compress, True),
        "PBKDF2": (derive_key, True),
        "sum": (add_up, False),
        "pure Python": (in_python, False),
        "holds for a third": (holds_for_a_third, False),
    },
    "does_not_block_loop": {
        "zlib in a thread": (in_a_thread, True),
        "asyncio.sleep": (sleeps, True),
        "zlib on the loop": (on_the_loop, False),
        "time.sleep": (naps_on_the_loop, False),
        "loads certificates": (loads_certificates, False),
        "a thread holds the GIL": (thread_holds_the_gil, False),
    },
    "runs_concurrently": {
        "two sleeps": (pair(nap, nap), True),
        "two computations": (pair(derive_key, derive_key), True),
        "under one lock": (pair(nap_under_a_lock, nap_under_a_lock), False),
    },
}
