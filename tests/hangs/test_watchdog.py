"""Real deadlocks, each in a pytest run of its own. The runs go side by side, as they only wait."""

import json
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

HEAD = """
import asyncio, contextlib, ctypes, os, threading, time
from concurrent.futures import Future, ThreadPoolExecutor
import calibrate, pytest
from calibrate.successors import on_thread

LIMITS = dict(time_limit=0.5, max_window=0.1, cache=False)
never = threading.Event()

def stuck(overlap, read, **keywords):
    for trial in overlap.does_not_wait(size=(1, 99), **LIMITS, **keywords):
        with trial.during(on_thread(trial.size)):
            read()

def forever():
    never.wait()

def test_first(overlap):
    for trial in overlap.does_not_wait(size=(1, 1 << 20), cache=False):
        trial.throughout(on_thread(trial.size), int)

def test_stuck(overlap, request):
{body}

def test_last():
    assert not calibrate._device.lock._held
"""
GOES_ON = {
    "a read": "stuck(overlap, forever)",
    "a read that retries": """
        def retries():
            while True:
                try:
                    forever()
                except Exception:
                    pass
        stuck(overlap, retries)""",
    "a launch": """
        for trial in overlap.does_not_wait(size=(1, 99), **LIMITS):
            forever()""",
    "a gated read": """
        for trial in overlap.does_not_wait(gated=True, **LIMITS):
            gate = threading.Event()
            trial.hold(gate.set)
            with trial.during(gate):
                gate.is_set() or forever()""",
    "a wait": """
        for trial in overlap.does_not_wait(size=(1, 99), **LIMITS):
            with trial.during(never, done=bool, wait=lambda _: forever()):
                pass""",
    "a call": """
        for trial in overlap.releases_gil(**LIMITS):
            trial.call(forever)""",
    "a timed call": """
        for trial in overlap.times_out(**LIMITS):
            trial.call(lambda seconds: forever(), trial.seconds)""",
    "an awaited timed call": """
        async def forever(seconds):
            await asyncio.Event().wait()
        async def main():
            for trial in overlap.is_prompt(**LIMITS):
                await trial.call(forever, trial.seconds)
        asyncio.run(main())""",
    "an asyncio task": """
        async def forever():
            await asyncio.Event().wait()
        async def main():
            for trial in overlap.does_not_block_loop(**LIMITS):
                await trial.call(forever)
        asyncio.run(main())""",
    "an asyncio set-up": """
        async def forever():
            await asyncio.Event().wait()
        async def main():
            for trial in overlap.does_not_block_loop(**LIMITS):
                await forever()
        asyncio.run(main())""",
    "a trio task": """
        import trio
        async def forever():
            await trio.sleep_forever()
        async def main():
            for trial in overlap.does_not_block_loop(**LIMITS):
                await trial.call(forever)
        trio.run(main)""",
    "a worker thread": """
        def forever():
            while True:
                time.sleep(0.01)
        ThreadPoolExecutor(1).submit(stuck, overlap, forever).result()""",
    "after a measurement": """
        for trial in (trials := iter(overlap.releases_gil(**LIMITS))):
            trial.call(int)
            forever()""",
    "after a measurement, with no source": """
        exec('for trial in calibrate.releases_gil("stuck", **LIMITS):\\n'
             '    trial.call(int)\\n    forever()', globals())""",
    "a slow clean-up, with the iterator kept": """
        def loop(trials):
            for trial in trials:
                forever()
        try:
            loop(kept := iter(overlap.releases_gil(**LIMITS)))
        finally:
            for _ in range(6):
                with contextlib.suppress(BaseException):
                    time.sleep(1)""",
    "with debugpy imported": """
        import debugpy.server
        stuck(overlap, forever)""",
    "a traced thread": """
        def forever():
            while True:
                time.sleep(0.01)
        threading.settrace(lambda *_: None)  # as coverage does
        ThreadPoolExecutor(1).submit(stuck, overlap, forever).result()""",
    "a pool that cannot shut down": """
        with ThreadPoolExecutor(1) as pool:
            stuck(overlap, lambda: pool.submit(forever).result())""",
}
ENDS = {
    "native code": """
        mutex, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
        stuck(overlap, lambda: libc.pthread_mutex_lock(mutex))""",
    "the GIL held": """
        mutex, libc = ctypes.create_string_buffer(64), ctypes.PyDLL(None)
        stuck(overlap, lambda: libc.pthread_mutex_lock(mutex))""",
    "the GIL held, with faulthandler's timer": """
        from calibrate._hangs import fuse
        fuse.is_available = bool
        mutex, libc = ctypes.create_string_buffer(64), ctypes.PyDLL(None)
        def stuck():
            for trial in overlap.releases_gil(**LIMITS):
                # What pytest does when a subtest fails.
                request.config.hook.pytest_exception_interact(node=request.node, call=0, report=0)
                trial.call(lambda: [libc.pthread_mutex_lock(mutex) for _ in range(2)])
        stuck()""",
    "a worker thread's lock": "ThreadPoolExecutor(1).submit(stuck, overlap, forever).result()",
}
SPARED = {
    "opted out": """
        with pytest.raises(calibrate.CalibrationError, match="time-limit"):
            stuck(overlap, lambda: time.sleep(5), watchdog=False)""",
    "a debugger": """
        import io, pdb
        class Slow(io.StringIO):
            def readline(self):
                time.sleep(13)
                return "continue\\n"
        with pytest.raises(calibrate.CalibrationError, match="time-limit"):
            debugger = pdb.Pdb(stdin=Slow(), stdout=io.StringIO())
            stuck(overlap, lambda: (debugger.set_trace(), (lambda: 0)()))""",
    "an abandoned loop": """
        check = calibrate.does_not_wait("left", size=(1, 99), **LIMITS)
        kept = iter(check)
        (lambda: next(kept))()
        time.sleep(13)
        assert check.report.verdict == "incomplete"
        pytest.skip("or the check that was left would fail this test")""",
    "a loop that was left, with its iterator kept": """
        trials = enumerate(calibrate.releases_gil("left", **LIMITS))
        for _, trial in trials:
            break
        time.sleep(13)
        pytest.skip()""",
    "a trial taken by hand": """
        trials = iter(calibrate.releases_gil("left", **LIMITS))
        next(trials).call(int)
        time.sleep(13)
        pytest.skip()""",
    "a trial taken by hand, with no source": """
        exec('trials = iter(calibrate.releases_gil("left", **LIMITS))\\n'
             'next(trials).call(int)\\ntime.sleep(13)', globals())
        pytest.skip()""",
    "a loop that was left, with no source": """
        exec('for trial in (kept := iter(calibrate.releases_gil("left", **LIMITS))):\\n'
             '    trial.call(int)\\n    if trial: break\\ntime.sleep(13)', globals())
        pytest.skip()""",
    "suspended in a measurement": """
        import subprocess
        stops = [f"kill -STOP {os.getpid()}; sleep 14; kill -CONT {os.getpid()}"]
        with pytest.raises(calibrate.CalibrationError, match="time-limit"):
            stuck(overlap, lambda: stops and subprocess.run(stops.pop(), shell=True))""",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def run(body, folder):
        indented = textwrap.indent(textwrap.dedent(body), "    ")
        (folder / "test_it.py").write_text(HEAD.format(body=indented))
        flags = ["-p", "calibrate._plugin.hooks", "-p", "pytest_timeout", "--timeout=150"]
        command = [sys.executable, "-m", "pytest", *flags, "--calibrate-json=results.json"]
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CALIBRATE_LOCK": "off"}
        ended = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200
        )
        checks = json.loads((folder / "results.json").read_text())["checks"]
        return ended.returncode, ended.stdout + ended.stderr, [each["verdict"] for each in checks]

    with ThreadPoolExecutor(12) as pool:
        cases = (SPARED | ENDS | dict(reversed(GOES_ON.items()))).items()
        yield {name: pool.submit(run, body, tmp_path_factory.mktemp("run")) for name, body in cases}


@pytest.mark.parametrize("name", GOES_ON)
def test_the_test_fails_with_its_line_and_the_suite_goes_on(runs, name):
    status, output, verdicts = runs[name].result()
    assert (status, verdicts) == (1, ["pass", "hung"]), output
    assert "1 failed, 2 passed" in output
    assert "forever" in output.partition("The trial was stuck at:")[2]


@pytest.mark.parametrize("name", ENDS)
def test_what_cannot_be_interrupted_ends_the_process_with_the_results_so_far(runs, name):
    status, output, verdicts = runs[name].result()
    assert (status, verdicts[:1]) == (1, ["pass"]), output
    assert verdicts[1:] == ([] if "the GIL held" in name else ["hung"])
    assert "most recent call first" in output
    assert " in stuck" in output


@pytest.mark.parametrize("name", SPARED)
def test_what_is_not_stuck_is_left_alone(runs, name):
    status, output, _ = runs[name].result()
    assert status == 0, output
