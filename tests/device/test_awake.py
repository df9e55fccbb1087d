"""The real helper and its spinners, on a host that is made to look as if it shared its cores."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import pytest

import calibrate
from calibrate._device import awake, environment, processor
from tests.conftest import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of steal time")

SHARED = {"/proc/stat": "cpu  50 0 9 70 1 0 2 3 0 0\ncpu0 1", "/proc/loadavg": "0.1 0.1 0.1 1/90 7"}


@pytest.fixture(autouse=True)
def files(monkeypatch):
    files, read_text = dict(SHARED), processor.read_text
    monkeypatch.setattr(processor, "read_text", lambda path: files.get(path, read_text(path)))
    monkeypatch.setattr(processor, "has_quota", lambda: False)
    monkeypatch.setattr(processor, "assigned_cores", lambda: 2)
    monkeypatch.setattr(awake._orders, "_wishes", {})  # of loops that other tests abandoned
    monkeypatch.setattr(awake, "_LEASE_SECONDS", 1000)
    monkeypatch.setattr(awake, "_would_help", awake._would_help.__wrapped__)
    awake._helper.let_go()
    yield files
    awake._helper.let_go()


def begin_a_check():
    trials = iter(calibrate.does_not_wait("check", cache=False))
    next(trials)
    return trials


def own_pipe():
    return os.readlink(f"/proc/self/fd/{awake._helper.pipe[0]}")


def listeners(pipe):
    """The helper and its spinners, each with its policy and its cores."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"spinners.py" in (process / "cmdline").read_bytes():
                pid = int(process.name)
                if os.readlink(process / "fd/3") == pipe:
                    found[pid] = os.sched_getscheduler(pid), sorted(os.sched_getaffinity(pid))
    return found


def spinning(pipe):
    return sorted(cores for policy, cores in listeners(pipe).values() if policy == os.SCHED_IDLE)


def every_core_spins(pipe):
    return spinning(pipe) == [[each] for each in sorted(os.sched_getaffinity(0))]


def comes_true(condition):
    deadline = time.monotonic() + 120
    while not (is_true := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return is_true


def test_the_cores_spin_until_the_last_check_ends():
    for _ in range(2):  # the helper serves again
        first, second, pipe = begin_a_check(), begin_a_check(), own_pipe()
        first.close()
        assert comes_true(lambda pipe=pipe: every_core_spins(pipe))
        second.close()
        assert comes_true(lambda pipe=pipe: len(listeners(pipe)) == 1)


def test_a_check_that_stands_still_loses_its_spinners_until_its_next_trial(monkeypatch):
    monkeypatch.setattr(awake, "_LEASE_SECONDS", 0.5)
    monkeypatch.setattr(awake, "_RENEWAL_NS", 0)
    wish = awake.Awake(is_allowed=True)
    for _ in range(2):
        assert comes_true(lambda: wish.renew() or every_core_spins(own_pipe()))
        assert comes_true(lambda: len(listeners(own_pipe())) == 1)
    wish.close()


KILLED = f"""
import os, sys
from calibrate._device import awake, processor
processor.read_text, processor.has_quota = {SHARED}.get, bool
awake._MOST_CORES = awake._LEASE_SECONDS = 1000
awake.Awake(is_allowed=True).renew()
try:
    os.wait()
except ChildProcessError:
    print(os.readlink(f"/proc/self/fd/{{awake._helper.pipe[0]}}"), flush=True)
os.fork()
sys.stdin.read()
"""


def test_the_helper_is_no_child_and_ends_with_the_test_even_if_a_fork_lives_on():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLED], cwd=ROOT, **pipes) as test:
        pipe = test.stdout.readline().strip()
        assert comes_true(lambda: every_core_spins(pipe))
        test.kill()
        assert comes_true(lambda: not listeners(pipe))


def test_the_helper_keeps_none_of_the_tests_pipes_open():
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    begin_a_check().close()
    os.close(writing)
    assert select.select([reading], [], [], 120)[0]
    os.close(reading)


def test_a_check_goes_on_without_its_helper(monkeypatch):
    begin_a_check().close()
    pipe = own_pipe()
    assert comes_true(lambda: len(listeners(pipe)) == 1)
    for pid in listeners(pipe):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert comes_true(lambda: not listeners(pipe))
    for _ in range(100_000):  # more than a pipe holds
        awake._helper.send(b"1")
    begin_a_check().close()


@pytest.mark.parametrize("refusal", [FileNotFoundError("/bin/sh"), RuntimeError("an audit hook")])
def test_a_check_goes_on_where_no_process_can_be_started(monkeypatch, refusal):
    monkeypatch.setattr(os, "posix_spawn", spawn := Mock(side_effect=refusal))
    for _ in range(2):
        begin_a_check().close()
    assert spawn.call_count == 1


def test_a_program_that_ignores_its_children_gets_spinners_too():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        trials = begin_a_check()
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert comes_true(lambda: every_core_spins(own_pipe()))
    trials.close()


@pytest.mark.parametrize(
    "change",
    [
        lambda patch, files: files.update({"/proc/stat": "cpu  50 0 9 70 1 0 2 0 0 0\n"}),
        lambda patch, files: files.update({"/proc/stat": ""}),
        lambda patch, files: files.update({"/proc/loadavg": "9.0 9.0 9.0 9000/9090 7"}),
        lambda patch, files: patch.setattr(processor, "has_quota", lambda: True),
        lambda patch, files: patch.setattr(processor, "assigned_cores", lambda: 9),
        lambda patch, files: patch.setattr(sys, "executable", "/opt/frozen-app"),
        lambda patch, files: patch.setenv("CALIBRATE_KEEP_AWAKE", "off"),
    ],
    ids=["no steal", "no accounts", "busy", "a quota", "many cores", "frozen", "turned off"],
)
def test_where_nothing_is_started(monkeypatch, files, change):
    change(monkeypatch, files)
    begin_a_check().close()
    assert not awake._helper.pipe


def test_the_spinners_start_once_a_busy_host_has_a_lull(files):
    files["/proc/loadavg"] = "9.0 9.0 9.0 9000/9090 7"
    wish = awake.Awake(is_allowed=True)
    wish.renew()
    files.update(SHARED)
    assert comes_true(lambda: wish.renew() or every_core_spins(own_pipe()))
    wish.close()


def test_a_mistyped_switch_is_named(monkeypatch):
    monkeypatch.setenv("CALIBRATE_KEEP_AWAKE", "never")
    with pytest.raises(calibrate.UsageError, match=r"CALIBRATE_KEEP_AWAKE must be .* not 'never'"):
        begin_a_check()


def test_the_host_is_not_blamed_for_the_spinners_load(monkeypatch):
    monkeypatch.setattr(os, "getloadavg", lambda: (3.5, 0, 0))
    assert "is busy" in str(environment.disturbances())
    begin_a_check().close()
    assert "is busy" not in str(environment.disturbances())
