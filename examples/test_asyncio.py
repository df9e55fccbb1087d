"""Tasks start only after a yield and read as done a few turns late, so use `async with`."""

import asyncio

import pytest

import calibrate


async def store(value):
    return value


async def run(size, lock):
    async with lock:
        for _ in range(size):
            await asyncio.sleep(0)


def test_result_does_not_wait(overlap):
    async def main():
        for trial in overlap.does_not_wait(size=(1, 1 << 22)):
            predecessor = asyncio.create_task(store(trial.token))
            await predecessor
            successor = asyncio.create_task(run(trial.size, asyncio.Lock()))
            async with trial.during(successor):
                value = await predecessor
            trial.verify(value)

    asyncio.run(main())


def test_awaiting_the_successors_lock_is_a_violation(overlap):
    async def main():
        lock = asyncio.Lock()
        for trial in overlap.does_not_wait(size=(1, 1 << 22)):
            predecessor = asyncio.create_task(store(trial.token))
            await predecessor
            async with trial.during(asyncio.create_task(run(trial.size, lock))), lock:
                value = await predecessor
            trial.verify(value)

    with pytest.raises(calibrate.OrderingViolation):
        asyncio.run(main())


def test_blocking_the_loop_is_a_violation(overlap):
    async def main():
        for trial in overlap.does_not_wait(size=(1, 1 << 20)):
            successor = calibrate.successors.on_thread(trial.size)
            async with trial.during(asyncio.wrap_future(successor)):
                successor.result()

    with pytest.raises(calibrate.OrderingViolation):
        asyncio.run(main())
