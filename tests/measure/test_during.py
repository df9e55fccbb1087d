"""`during` against real threads and processes, and against handles that misbehave."""

import asyncio
import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import pytest

import calibrate
from calibrate.successors import on_thread
from tests.measure.real_time import NARROW

SIZE = (1, 1 << 20)


def new_check(**keywords):
    return calibrate.does_not_wait("check", **{"size": SIZE, "cache": False} | NARROW | keywords)


def run(launch, read=lambda successor: None, functions=None, **keywords):
    check = new_check(**keywords)
    with suppress(calibrate.OrderingViolation):
        for trial in check:
            successor = launch(trial.size)
            with trial.during(successor, **functions or {}):
                read(successor)
    return check.report


def cause_of(*arguments, **keywords):
    with pytest.raises(calibrate.CalibrationError) as caught:
        run(*arguments, **keywords)
    return caught.value.report.cause


class Timer:
    """A successor that is only a time of day."""

    def __init__(self, size):
        self.end, self.waits = time.perf_counter() + size * 1e-6, 0

    def finished(self):
        return time.perf_counter() >= self.end

    def wait(self):
        self.waits += 1
        time.sleep(max(0, self.end - time.perf_counter()))


class WithMethod(Timer):
    done = Timer.finished


class WithProperty(Timer):
    done = property(Timer.finished)


@pytest.mark.parametrize("kind", [WithMethod, WithProperty])
def test_any_object_with_done_and_wait(kind):
    launched = []
    assert run(lambda size: launched.append(kind(size)) or launched[-1]).verdict == "pass"
    assert {successor.waits for successor in launched} == {1}


def test_a_future_that_is_never_marked_running():
    def launch(size):
        future = Future()
        on_thread(size).add_done_callback(future.set_result)
        return future

    assert run(launch).verdict == "pass"


def test_an_unknown_handle_is_served_by_functions_and_the_error_shows_how():
    with pytest.raises(calibrate.UsageError, match=r"(?s)object.*wait=lambda.*done=lambda"):
        run(lambda size: object())
    assert run(Timer, functions={"done": Timer.finished, "wait": Timer.wait}).verdict == "pass"


def test_the_read_begins_only_once_the_successor_has_started():
    answers = iter([False, False, True])
    for trial in new_check():
        with trial.during(WithMethod(300_000), started=lambda _: next(answers)):
            assert list(answers) == []
        break


@pytest.mark.parametrize("error", [ValueError("mine"), KeyboardInterrupt()])
def test_an_exception_in_the_body_drains_the_successor_and_surfaces(error):
    def fail_late():
        time.sleep(0.02)
        raise OSError("the successor's own")

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(type(error)) as caught:
            for trial in new_check():
                successor = pool.submit(fail_late)
                with trial.during(successor):
                    raise error
        assert successor.done()
    assert caught.value is error
    assert gc.isenabled()


def test_an_async_body_that_raises_also_drains():
    async def main():
        for trial in new_check():
            tasks.append(asyncio.create_task(asyncio.sleep(0.02)))
            async with trial.during(tasks[0]):
                raise KeyError("mine")

    tasks = []
    with pytest.raises(KeyError):
        asyncio.run(main())
    assert tasks[0].done()
    assert not tasks[0].cancelled()


def test_the_successors_own_error_surfaces():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        run(lambda size: pool.submit(divmod, size, 0))
    with pytest.raises(subprocess.CalledProcessError):
        run(lambda size: subprocess.Popen([sys.executable, "-S", "-c", "raise SystemExit(3)"]))


def test_a_successor_that_never_ends_is_a_calibration_failure():
    limits = {"time_limit": 0.1, "max_window": 0.05}
    never = threading.Event()
    try:
        assert cause_of(lambda size: Future(), **limits) == "time-limit"
        functions = {"done": threading.Event.is_set, "wait": threading.Event.wait}
        assert cause_of(lambda size: never, functions=functions, **limits) == "time-limit"
    finally:
        never.set()


def test_a_task_that_never_ends_is_a_calibration_failure():
    async def main():
        for trial in new_check(time_limit=0.1, max_window=0.05):
            async with trial.during(asyncio.get_running_loop().create_future()):
                pass

    with pytest.raises(calibrate.CalibrationError, match="time-limit"):
        asyncio.run(main())


def test_a_flag_that_never_turns_true_is_a_bad_handle():
    functions = {"done": lambda _: False, "wait": Timer.wait}
    assert cause_of(Timer, functions=functions, max_window=0.05) == "bad-handle"


def test_an_asyncio_handle_needs_async_with():
    async def main():
        run(lambda size: asyncio.get_running_loop().create_future())

    with pytest.raises(calibrate.UsageError, match="async with"):
        asyncio.run(main())


def test_an_awaitable_wait_is_awaited():
    class Awaited(WithMethod):
        async def wait(self):
            awaited.append(self)

    async def main():
        for trial in new_check():
            async with trial.during(Awaited(1)):
                pass
            break

    awaited = []
    asyncio.run(main())
    assert len(awaited) == 1


def test_a_violation_shows_the_line_that_blocked():
    def innocent_looking(successor):
        successor.result()

    text = str(run(on_thread, innocent_looking))
    assert "stuck at" in text
    assert "in innocent_looking" in text


def test_the_stack_of_an_awaiting_read_is_the_coroutines():
    async def innocent_looking(gate):
        await gate.wait()

    async def main():
        loop = asyncio.get_running_loop()
        for trial in calibrate.does_not_wait("check", gated=True):
            gate = asyncio.Event()
            trial.hold(lambda gate=gate: loop.call_soon_threadsafe(gate.set))
            async with trial.during(asyncio.create_task(gate.wait())):
                await innocent_looking(gate)

    with pytest.raises(calibrate.OrderingViolation, match="in innocent_looking"):
        asyncio.run(main())


@pytest.mark.parametrize("largest", [1 << 14, 1 << 28])
def test_a_pure_python_successor_is_never_accused(tmp_path, largest):
    def spin(size):
        for _ in range(size):
            pass

    def read_in_chunks(_):
        with open(path, "rb", buffering=0) as file:
            while file.read(1 << 16):
                pass

    path = tmp_path / "data"
    path.write_bytes(bytes(16 << 20))
    with ThreadPoolExecutor(1) as pool:
        launch = lambda size: pool.submit(spin, size)  # noqa: E731
        try:
            report = run(launch, read_in_chunks, size=(1, largest), time_limit=8)
        except calibrate.CalibrationError as error:
            report = error.report
    # Undecided will do, since the read does compete for the GIL. But reads must have been judged.
    assert report.verdict in ("pass", "calibration-failure")
    assert sum(each.phase == "evidence" for each in report.observations) >= 3
