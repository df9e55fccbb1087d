"""Compressing in a thread leaves the loop free, under pytest-asyncio and under anyio's plugin."""

import asyncio
import os
import zlib

import anyio
import pytest

import calibrate

SIZE = (1, 1 << 26)


@pytest.mark.asyncio
async def test_compressing_in_a_thread(overlap):
    for trial in overlap.does_not_block_loop(size=SIZE):
        await trial.call(asyncio.to_thread, zlib.compress, os.urandom(trial.size))


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_compressing_in_a_thread_with_anyio(overlap, anyio_backend):
    for trial in overlap.does_not_block_loop(size=SIZE):
        await trial.call(anyio.to_thread.run_sync, zlib.compress, os.urandom(trial.size))


@pytest.mark.asyncio
async def test_compressing_on_the_loop_is_a_violation(overlap):
    async def save(data):
        return zlib.compress(data)

    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.does_not_block_loop(size=SIZE):
            await trial.call(save, os.urandom(trial.size))
