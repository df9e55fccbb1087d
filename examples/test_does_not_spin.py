"""Awaiting an event costs no CPU time. Yielding to the loop until it is set costs a whole core."""

import asyncio

import pytest

import calibrate


async def yield_until(event):
    while not event.is_set():
        await asyncio.sleep(0)


async def wait_for_a_timer(overlap, wait):
    for trial in overlap.does_not_spin():
        event = asyncio.Event()
        asyncio.get_running_loop().call_later(trial.seconds, event.set)
        await trial.call(wait, event)


def test_an_event_does_not_spin(overlap):
    asyncio.run(wait_for_a_timer(overlap, asyncio.Event.wait))


def test_yielding_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation, match="in yield_until"):
        asyncio.run(wait_for_a_timer(overlap, yield_until))
