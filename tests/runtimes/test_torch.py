"""PyTorch's generic streams and events, as far as they exist without hardware."""

import subprocess
import sys
from pathlib import Path

import pytest

import calibrate
from calibrate._runtimes import adapt
from tests.conftest import ROOT

torch = pytest.importorskip("torch")


def test_on_a_back_end_made_in_python():
    file = Path(__file__).with_name("on_a_torch_back_end.py")
    command = [sys.executable, "-m", "pytest", "-q", file]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout


@pytest.mark.parametrize(
    "make", [torch.cpu.Event, lambda: torch.Event("cpu"), lambda: torch.Stream(device="cpu")]
)
def test_the_cpus_streams_and_events_are_refused(make):
    with pytest.raises(calibrate.UsageError, match="no working streams"):
        adapt(make())


def test_no_work_is_launched_on_the_cpu():
    with pytest.raises(calibrate.UsageError, match="no working streams"):
        calibrate.successors.on_torch(1, torch.Stream(device="cpu"))
