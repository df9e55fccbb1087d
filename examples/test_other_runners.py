"""Without the fixture, under unittest and Hypothesis. Each check then needs a name."""

import asyncio
import threading
import unittest
from functools import partial

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import calibrate


class Timeouts(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        # This class turns on debug mode, whose stack traces would be timed with the call.
        asyncio.get_running_loop().set_debug(False)

    async def test_wait_for(self):
        for trial in calibrate.times_out(self.id()):
            with self.assertRaises(asyncio.TimeoutError):  # noqa: PT027
                await trial.call(asyncio.wait_for, asyncio.Event().wait(), trial.seconds)


# An example is a whole check, so take few, set no deadline, and do not shrink a failure.
@settings(max_examples=3, deadline=None, phases=[Phase.explicit, Phase.generate])
@given(st.integers(2, 8))
def test_waiters_do_not_take_turns(count):
    for trial in calibrate.runs_concurrently(f"{count} waiters"):
        trial.at_once(*[partial(threading.Event().wait, trial.seconds)] * count)
