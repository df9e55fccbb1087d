"""The claims, as functions."""

from __future__ import annotations

from typing_extensions import Unpack

from calibrate._check.check import Check
from calibrate._check.surroundings import Surroundings
from calibrate._check.trial import LoopTrial
from calibrate._model.options import AllKeywords, BoundedKeywords, CommonKeywords, Keywords


def does_not_wait(name: str, **keywords: Unpack[Keywords]) -> Check:
    """Check that reading a finished run's result does not wait for the run after it.

        for trial in calibrate.does_not_wait("read", size=(1, 8192)):
            predecessor = runtime.store(trial.token)
            predecessor.wait()
            trial.verify(trial.throughout(runtime.launch(trial.size), predecessor.read))

    Args:
        name: Tells this check from the project's others, in reports and profiles.
        size: `(smallest, largest)`, inclusive and from 1, or a dict of such ranges. Without it
            or a gate, the loop injects `Trial.seconds`.
        seconds: `(least, most)`, the range of `Trial.seconds`. Two integers give integers. Unless
            they are given, `max_window` grows to twice the most, and `time_limit` to 200 times the
            least or 20 times the most (four times that for `runs_concurrently`).
        gated: Hold the work with `Trial.hold` instead of sizing it.
        margin: The read may be held up for one part in this of the window. Default 10.
        trials: The clean windows in a row that a pass needs. Default 20.
        max_window: Seconds that one trial's work may be planned to run. Default 1. A pass covers
            the range up to the largest size, or to work that lasts half of this.
        time_limit: Seconds for the whole check, with any given to `Trial.record`. Default 60.
        max_trials: Trials for the whole check, calibration included. Default 300.
        device: A label that is added to the device's detected identity.
        cache: The folder that profiles are written to. False writes and reads none.
        profiles: The folder of committed profiles, which is only read. False reads none.
        ranks: An mpi4py communicator or torch.distributed group that must agree.
        lock: Seconds to wait for a turn on the device. False takes no lock. By default, 300 on
            an accelerator or with `device`, and otherwise no lock.
        watchdog: False lets a trial that is stuck outlive `time_limit`.

    Raises:
        UsageError: A keyword's value is bad. For what the loop raises, see `Check`.
    """
    __tracebackhide__ = True
    return Check(name, "does-not-wait", keywords, Surroundings.from_environment())


def waits(name: str, **keywords: Unpack[AllKeywords]) -> Check:
    """Check that a read, such as a synchronize, does wait.

        for trial in calibrate.waits("synchronize", size=(1, 8192)):
            with trial.during(runtime.launch(trial.size)):
                runtime.synchronize()

    The work may outlast the read by `within` seconds (10 ms by default), as when its handle tells
    of the end late. The other arguments are `does_not_wait`'s.
    """
    __tracebackhide__ = True
    return Check(name, "waits", keywords, Surroundings.from_environment())


def returns_early(name: str, **keywords: Unpack[Keywords]) -> Check:
    """Check that a call returns long before the work that it launches has ended.

        for trial in calibrate.returns_early("launch", size=(1, 8192)):
            trial.call(runtime.launch, trial.size)

    Beyond what it takes at the smallest size, the call may take one part in `margin` of the time
    until the work ends. The arguments are `does_not_wait`'s.
    """
    __tracebackhide__ = True
    return Check(name, "returns-early", keywords, Surroundings.from_environment())


def releases_gil(name: str, **keywords: Unpack[AllKeywords]) -> Check:
    """Check that other threads can run during a call.

        for trial in calibrate.releases_gil("compress", size=(1, 1 << 26)):
            trial.call(zlib.compress, os.urandom(trial.size))

    At a stretch, the call may hold the GIL for 10 ms, or for one part in `margin` of the time that
    the size adds to it. With `within`, it may do so for that many seconds. With no size, the
    loop may inject `Trial.seconds`, or have no dose at all. The other arguments are
    `does_not_wait`'s, but for `gated`.
    """
    __tracebackhide__ = True
    return Check(name, "releases-gil", keywords, Surroundings.from_environment())


def does_not_block_loop(name: str, **keywords: Unpack[AllKeywords]) -> Check[LoopTrial]:
    """Check that the event loop stays free during a call, under asyncio, uvloop or trio.

        for trial in calibrate.does_not_block_loop("save", size=(1, 1 << 26)):
            await trial.call(store.save, os.urandom(trial.size))

    The tolerance and the arguments are `releases_gil`'s.
    """
    __tracebackhide__ = True
    return Check(name, "does-not-block-loop", keywords, Surroundings.from_environment())


def runs_concurrently(name: str, **keywords: Unpack[Keywords]) -> Check:
    """Check that activities overlap: all take less than the longest plus half the shortest.

        for trial in calibrate.runs_concurrently("map"):
            trial.call(lambda: list(pool.map(time.sleep, [trial.seconds] * 6)))

        for trial in calibrate.runs_concurrently("server"):
            trial.at_once(*[partial(fetch, delay=trial.seconds)] * 6)

        for trial in calibrate.runs_concurrently("copy", size=(1, 1 << 20)):
            trial.together(lambda: compute(trial.size), lambda: transfer(trial.size))

    One `call` may take one and a half of its delays, beyond its fixed cost. Otherwise let each
    activity grow with the size, and take about as long as the others. The arguments are
    `does_not_wait`'s, but for `gated` and `margin`.
    """
    __tracebackhide__ = True
    return Check(name, "runs-concurrently", keywords, Surroundings.from_environment())


def is_prompt(name: str, **keywords: Unpack[BoundedKeywords]) -> Check:
    """Check that a call, such as a cancel or a cache hit, does not sit out an injected delay.

        for trial in calibrate.is_prompt("shutdown"):
            task = asyncio.create_task(serve(delay=trial.seconds))
            await trial.call(shut_down, task)

    The call may take one part in `margin` of `Trial.seconds` beyond its fixed cost, or else
    `within` seconds in all. It is made less than halfway into the delay. There is no handle, so
    only a negative control shows that the delay was in place. With `within`, the loop need inject
    none. The other arguments are `does_not_wait`'s, but for `size` and `gated`.
    """
    __tracebackhide__ = True
    return Check(name, "is-prompt", keywords, Surroundings.from_environment())


def times_out(name: str, **keywords: Unpack[BoundedKeywords]) -> Check:
    """Check that a call takes as long as its timeout, within one part in `margin`.

        for trial in calibrate.times_out("get"):
            with pytest.raises(queue.Empty):
                trial.call(jobs.get, timeout=trial.seconds)

    A fixed cost, such as a clean-up, may make it later by `within` seconds (250 ms by default). The
    other arguments are `does_not_wait`'s, but for `size` and `gated`.
    """
    __tracebackhide__ = True
    return Check(name, "times-out", keywords, Surroundings.from_environment())


def does_not_spin(name: str, **keywords: Unpack[CommonKeywords]) -> Check:
    """Check that the process's CPU time during a wait is under one part in `margin` of it.

        for trial in calibrate.does_not_spin("poll"):
            trial.call(poller.wait, trial.seconds)

    All its threads count, and no other process. The arguments are `does_not_wait`'s, but for
    `size` and `gated`.
    """
    __tracebackhide__ = True
    return Check(name, "does-not-spin", keywords, Surroundings.from_environment())
