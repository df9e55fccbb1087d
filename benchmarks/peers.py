"""What people use today, each with its defaults and one workload. True is a pass."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import blockbuster
import gilknocker
import pyleak

SIZE, SECONDS = 50_000, 0.05


def _timed(function: Callable[[], object]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def returns_within_10_ms(launch: Any) -> bool:
    began = time.perf_counter()
    handle = launch(SIZE)
    took = time.perf_counter() - began
    handle.result()
    return took < 0.01


def pair_within_75_percent(pair: Any) -> bool:
    launches = pair(SIZE)
    apart = _timed(lambda: [launch().result() for launch in launches])
    together = _timed(lambda: [each.result() for each in [launch() for launch in launches]])
    return together < 0.75 * apart


def contention_under_half(function: Any) -> bool:
    knocker = gilknocker.KnockKnock(1000)
    knocker.start()
    function(SIZE)
    knocker.stop()
    return bool(knocker.contention_metric < 0.5)


def debug_mode(function: Any) -> bool:
    with mock.patch.object(logging.getLogger("asyncio"), "warning") as warning:
        asyncio.run(function(SIZE), debug=True)
    return not warning.called


def no_blocking_calls(function: Any) -> bool:
    try:
        with blockbuster.blockbuster_ctx():
            asyncio.run(function(SIZE))
    except blockbuster.BlockingError:
        return False
    return True


def no_long_blocks(function: Any) -> bool:
    async def main() -> None:
        async with pyleak.no_event_loop_blocking(action="raise"):
            await function(SIZE)

    try:
        asyncio.run(main())
    except pyleak.EventLoopBlockError:
        return False
    return True


def under_half_the_delay(subject: Any) -> bool:
    return _timed(subject(SECONDS)) < SECONDS / 2


def within_a_fifth(subject: Any) -> bool:
    return abs(_timed(subject(SECONDS)) - SECONDS) < SECONDS / 5


def cpu_under_half(subject: Any) -> bool:
    wait, began = subject(SECONDS), time.process_time()
    wait()
    return time.process_time() - began < SECONDS / 2


def all_within_150_percent(subject: Any) -> bool:
    jobs = subject(SECONDS)
    with ThreadPoolExecutor(len(jobs)) as pool:
        return _timed(lambda: list(pool.map(lambda job: job(), jobs))) < 1.5 * SECONDS


PEERS = {
    "is_prompt": {"under half of 50 ms": under_half_the_delay},
    "times_out": {"50 ms, within a fifth": within_a_fifth},
    "does_not_spin": {"under half of 50 ms": cpu_under_half},
    "at_once": {"under 1.5 times 50 ms": all_within_150_percent},
    "returns_early": {"under 10 ms": returns_within_10_ms},
    "releases_gil": {"gilknocker": contention_under_half},
    "does_not_block_loop": {
        "asyncio debug": debug_mode,
        "blockbuster": no_blocking_calls,
        "pyleak": no_long_blocks,
    },
    "runs_concurrently": {"under 75% of the sum": pair_within_75_percent},
}
