"""The collector and the switch interval are as they were after any measurement."""

import gc
import os
import sys

import pytest

import calibrate
from calibrate._process import state
from calibrate.successors import on_thread


def settings():
    return gc.isenabled(), round(sys.getswitchinterval() * 1e6)


@pytest.fixture(autouse=True)
def odd_interval():
    before = sys.getswitchinterval()
    sys.setswitchinterval(0.0020085)  # stored as 2,008 us, which does not survive a round trip
    yield
    sys.setswitchinterval(before)


def test_a_read_is_timed_with_quick_turns_and_no_collector():
    before, seen = settings(), set()
    for trial in calibrate.does_not_wait("check", size=(1, 1 << 20), cache=False):
        seen |= {*trial.throughout(on_thread(trial.size), settings)}
        assert settings() == before
    assert seen == {(False, 25)}


@pytest.mark.parametrize("order", [1, -1])
def test_measurements_that_overlap_may_end_in_any_order(order):
    before = settings()
    undo = [
        *(state.switch_every(250e6), state.pause_the_collector()),
        *(state.switch_every(100e3), state.pause_the_collector()),
    ]
    assert settings() == (False, 250_000)
    for step in undo[::order]:
        step()
    assert settings() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_in_a_measurement_has_the_usual_settings():
    before = settings()
    undo = [state.switch_every(100e3), state.pause_the_collector()]
    if not (child := os.fork()):
        os._exit(settings() != before)
    for step in undo:
        step()
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_watched_check_leaves_no_handler_or_file_behind_in_itself_or_a_child():
    def traces():
        with open("/proc/self/status") as status:
            caught = int(next(line for line in status if line.startswith("SigCgt")).split()[1], 16)
        files = (os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd"))
        return caught >> 40, sum("timerfd" in each for each in files)

    before, trials = traces(), iter(calibrate.releases_gil("check", cache=False))
    next(trials)
    assert traces() != before
    if not (child := os.fork()):
        os._exit(traces() != before)
    assert os.waitpid(child, 0)[1] == 0
    trials.close()
    assert traces() == before
