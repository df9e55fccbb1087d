"""The suite's tests. Each runs in a process of its own, and gives `record` the C++ figures."""

import ctypes
import os

FIGURES = ("launch_ns", "lead_ns", "read_ns", "remaining_ns", "pending_before", "pending_after")
RUNS_A_PROCESS = 128


class Timing(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in (*FIGURES, "value")]


def test_read_does_not_wait(overlap):
    time_a_read = ctypes.CDLL(os.environ["NPU_RUNTIME"]).time_a_read
    number = ctypes.c_int64
    time_a_read.argtypes = (number, ctypes.c_bool, number, number, ctypes.POINTER(Timing))
    time_a_read.restype = ctypes.c_bool

    # A trial launches one run. A check that needs more trials ends as a calibration failure,
    # where the runtime's refusal would be a plain failure.
    for trial in overlap.does_not_wait(size=(1, 100_000), max_trials=RUNS_A_PROCESS):
        timing = Timing()
        assert time_a_read(trial.size, trial.idle, trial.lead_ns, trial.token, timing), (
            "no runs left"
        )
        trial.record(**{name: getattr(timing, name) for name in FIGURES})
        trial.verify(timing.value)


def test_the_runtime_loads():
    assert ctypes.CDLL(os.environ["NPU_RUNTIME"]).time_a_read
