"""Gates on real threads. Their decisions are tested in virtual time, in engine/test_gated.py."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import calibrate


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as pool:
        yield pool


class CountedGate(threading.Event):
    opened = 0

    def set(self):
        self.opened += 1
        super().set()


def held(gates):
    for trial in calibrate.does_not_wait("check", gated=True):
        gates.append(CountedGate())
        trial.hold(gates[-1].set)
        yield trial, gates[-1]


def test_a_blocking_launch_is_released_and_named(pool):
    gates = []
    with pytest.raises(calibrate.CalibrationError, match="launch-blocks"):
        for trial, gate in held(gates):
            successor = pool.submit(gate.wait)
            successor.result()
            with trial.during(successor):
                pass
    assert {gate.opened for gate in gates} == {1}
    assert "calibrate-alarm" not in [thread.name for thread in threading.enumerate()]


def test_a_gate_that_does_not_hold(pool):
    with pytest.raises(calibrate.CalibrationError, match="gate-does-not-hold"):
        for trial, _ in held([]):
            with trial.during(pool.submit(int)):
                pass


@pytest.mark.parametrize("inside", [True, False])
def test_an_exception_releases_the_gate(pool, inside):
    gates = []
    with pytest.raises(KeyError):
        for trial, gate in held(gates):
            successor = pool.submit(gate.wait)
            if not inside and not gate.is_set():
                raise KeyError
            with trial.during(successor):
                if not gate.is_set():
                    raise KeyError
    assert {gate.opened for gate in gates} == {1}


def test_an_error_in_release_surfaces_from_the_watchdogs_thread(pool):
    with pytest.raises(OSError, match="stuck valve"):
        for trial in calibrate.does_not_wait("check", gated=True):
            gate = threading.Event()

            def release(gate=gate):
                gate.set()
                if threading.current_thread() is not threading.main_thread():
                    raise OSError("stuck valve")

            trial.hold(release)
            with trial.during(pool.submit(gate.wait)):
                gate.wait()
