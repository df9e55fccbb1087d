import subprocess
import sys
import threading
from contextlib import contextmanager
from uuid import uuid4

import pytest

import calibrate
from calibrate._device import lock
from tests.conftest import ROOT
from tests.model import Device
from tests.suites import needs_posix, write

# Takes the device, forks a child that outlives it, and finishes its check when told to.
HOLDER = """
import os, sys, calibrate
from tests.model import Device
device = Device()
for trial in calibrate.does_not_wait("model", size=(1, 1 << 24), device=sys.argv[1], lock=60):
    trial.record(**device.answer(trial.size, trial.idle, trial.lead_ns))
    if len(device.sizes) == 2:
        if sys.argv[2:] and not os.fork():
            sys.stdin.read()
            os._exit(0)
        print("holding", flush=True)
        sys.stdin.readline()
"""


@pytest.fixture
def label(monkeypatch):
    monkeypatch.chdir(ROOT)
    return uuid4().hex


@contextmanager
def holder(*arguments):
    pipe = subprocess.PIPE
    command = [sys.executable, "-W", "ignore", "-c", HOLDER, *arguments]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "holding\n"
        yield process


@pytest.mark.filterwarnings("error")
def test_a_waiter_uses_the_profile_that_the_holder_measured(label):
    with holder(label) as process:
        threading.Timer(0.2, process.stdin.close).start()
        assert Device().report(device=label, cache=True, lock=60).profile == "hit"


def test_the_wait_has_a_limit_and_can_be_switched_off(label, recwarn):
    with holder(label):
        assert Device().report(device=label, lock=False).verdict == "pass"
        assert Device().report(device=f"another {label}", lock=0.1).verdict == "pass"
        assert not recwarn
        with pytest.warns(UserWarning, match="another check held"):
            assert Device().report(device=label, lock=0.1).verdict == "pass"


@pytest.mark.filterwarnings("error")
@needs_posix
def test_the_lock_is_free_when_its_holder_dies_even_if_a_forked_child_lives(label):
    with holder(label, "fork") as process:
        process.kill()
        process.wait()
        assert Device().report(device=label, lock=5).verdict == "pass"


@pytest.mark.filterwarnings("error")
def test_a_check_inside_a_check_does_not_wait_for_itself(label):
    device, inner = Device(), []
    for trial in calibrate.does_not_wait("outer", size=(1, 9999), device=label, lock=5):
        trial.record(**device.answer(trial.size, trial.idle, trial.lead_ns))
        if len(device.sizes) == 3:
            inner.append(Device().report(device=label, lock=5).verdict)
    assert inner == ["pass"]


def test_a_lock_that_cannot_be_made_costs_a_warning(label, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(lock, "_folder", lambda: tmp_path / "file")
    with pytest.warns(UserWarning, match="cannot lock"):
        assert Device().report(device=label, lock=5).verdict == "pass"


def test_an_abandoned_loop_gives_the_device_back_when_its_test_ends(project):
    source = """
def test_abandons():
    os.kept = trials = iter(calibrate.waits("loop", size=SIZE, device=__file__, lock=5))
    next(trials).record(**Device().answer(1))
    next(trials)
    assert calibrate._device.lock._held

def test_follows():
    assert not calibrate._device.lock._held
"""
    write(project, source)
    run = project.runpytest_subprocess()
    run.assert_outcomes(failed=1, passed=1)
    run.stdout.fnmatch_lines(["FAILED *test_abandons - Failed: A calibrate loop*"])


@pytest.mark.parametrize(
    ("keywords", "takes_turns"),
    [({}, False), ({"device": __file__}, True), ({"lock": 60}, True)],
    ids=["a CPU", "a label", "on request"],
)
def test_work_on_a_cpu_takes_no_turn_by_default(monkeypatch, keywords, takes_turns):
    monkeypatch.delenv("CALIBRATE_LOCK")
    trials = iter(calibrate.waits("loop", size=(1, 9), **keywords))
    next(trials).record(**Device().answer(1))
    next(trials)
    assert bool(lock._held) == takes_turns
    trials.close()


@pytest.mark.parametrize("method", [pytest.param("signal", marks=needs_posix), "thread"])
def test_waiting_for_a_turn_is_no_part_of_a_tests_timeout(label, project, monkeypatch, method):
    source = f"""
import time
def test_waits(overlap):
    with pytest.warns(UserWarning, match="another check held"):
        Device().feed(overlap.does_not_wait(size=SIZE, device={label!r}, lock=6))
    open("checked", "w").close()
    time.sleep(600)
"""
    write(project, source, "import numpy, calibrate._check.check")
    monkeypatch.chdir(project.path)
    with holder(label):
        flags = ("-p", "pytest_timeout", "--timeout=5", f"--timeout-method={method}")
        run = project.runpytest_subprocess(*flags, timeout=120)
    assert (project.path / "checked").exists()
    assert "Timeout" in run.stdout.str()
