"""A probe that times the sequence itself reports to `record`, in place of `during`."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import calibrate


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not shutil.which("c++"):
        pytest.skip("no C++ compiler")
    source, built = (
        Path(__file__).with_name("probe.cpp"),
        tmp_path_factory.mktemp("probe") / "probe",
    )
    subprocess.run(["c++", "-O2", "-std=c++17", "-pthread", source, "-o", built], check=True)
    return built


def feed_reports(overlap, *command):
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as probe:
        for trial in overlap.does_not_wait(size=(1, 1_000_000)):
            question = {key: getattr(trial, key) for key in ("size", "idle", "lead_ns", "token")}
            print(json.dumps(question), file=probe.stdin, flush=True)
            report = json.loads(probe.stdout.readline().removeprefix("CALIBRATE "))
            value = report.pop("value")
            trial.record(**report)
            trial.verify(value)


def test_read_does_not_wait(overlap, program):
    feed_reports(overlap, program)


def test_read_under_the_lock_is_a_violation(overlap, program):
    with pytest.raises(calibrate.OrderingViolation):
        feed_reports(overlap, program, "--locked")
