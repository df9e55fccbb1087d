import json
import os
import subprocess
import sys

import pytest

from calibrate._cli.fleet import parse_devices
from calibrate._cli.interval import exact_interval
from calibrate._cli.main import main
from calibrate._cli.warm import shard
from tests.suites import CANNOT_CALIBRATE, PASSES, write


@pytest.mark.parametrize("count", range(1, 11))
def test_shards_are_disjoint_and_complete(count):
    devices = parse_devices("0-6,9")
    shards = [shard(devices, f"{index}/{count}") for index in range(1, count + 1)]
    assert sorted(device for each in shards for device in each) == [*"01234569"]


@pytest.mark.parametrize(
    "flag",
    [
        *(f"--shard={text}" for text in ("0/2", "3/2", "1/", "/2", "a/b", "12")),
        *(f"--devices={text}" for text in ("", "3-1", "0,,1", "0,0", "0-", "0-99999999", "a b")),
        "--timeout=0",
        "--variable=A=B",
    ],
)
def test_bad_flags_are_refused(flag, capsys):
    assert main(["warm", "--devices", "0-1", flag]) == 2
    assert flag.partition("=")[0] in capsys.readouterr().err


def test_warm_keeps_the_other_devices_when_one_crashes(project, cache, capsys):
    crash = "\nif os.environ['CUDA_VISIBLE_DEVICES'] == '1': os.kill(os.getpid(), 9)"
    write(project, crash, PASSES)
    assert main(["warm", "--devices", "0-2", "--", "-q"]) == 1
    rows = [line.split(maxsplit=2) for line in capsys.readouterr().out.splitlines()[-3:]]
    assert [row[:2] for row in rows] == [["0", "1"], ["1", "0"], ["2", "1"]]
    assert "signal 9" in rows[1][2]
    assert len(list(cache.glob("*/*.json"))) == 2


def test_warm_ends_a_device_that_hangs(project, capsys):
    write(project, "\nimport time; time.sleep(600)")
    assert main(["warm", "--devices", "0", "--timeout", "0.5"]) == 1
    assert "timed out" in capsys.readouterr().out


def test_warm_selects_a_device_by_argument(project):
    write(
        project,
        "\nassert os.environ.get('CUDA_VISIBLE_DEVICES') != 'passes'",
        PASSES,
        CANNOT_CALIBRATE,
    )
    arguments = ["warm", "--devices", "passes,cannot"]
    assert main([*arguments, "--shard", "1/2", "--", "-k", "{device}"]) == 0
    assert main([*arguments, "--shard", "2/2", "--", "-k", "{device}"]) == 75
    assert main([*arguments, "--shard", "3/3", "--", "-k", "{device}"]) == 0


def test_soak_counts_each_tests_verdicts(project, capsys):
    flaky = """
def test_flaky(overlap):
    first = not os.path.exists("ran")
    open("ran", "w").close()
    Device(waits=first).feed(overlap.does_not_wait(size=SIZE))

def test_plain():
    pass
"""
    write(project, flaky)
    assert main(["soak", "-n", "2", "--load", "1", "--json", "all.json"]) == 1
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "[2/2] run 2: ok" in rows
    assert "violation 1 of 2 1.3% to 98.7% test_suite.py::test_flaky" in rows
    assert "pass 2 of 2 15.8% to 100.0% test_suite.py::test_plain" in rows
    assert len(json.loads((project.path / "all.json").read_text())["checks"]) == 2


def test_soak_does_not_blame_a_negative_control_for_a_calibration_failure(project, capsys):
    both = """
def test_both(overlap):
    with pytest.raises(calibrate.OrderingViolation):
        Device(waits=1).feed(overlap.does_not_wait(size=SIZE))
    Device(launch_share=1).feed(overlap.does_not_wait(size=SIZE))
"""
    write(project, both)
    assert main(["soak", "-n1"]) == 75
    assert capsys.readouterr().out.splitlines()[-1].startswith("calibration-failure")


@pytest.mark.parametrize("devices", [[], ["--devices", "0,1"]])
def test_an_interrupted_soak_keeps_its_finished_runs(project, devices):
    second_run_interrupts = """
import signal, time
if os.path.exists("ran") or os.environ.get("CUDA_VISIBLE_DEVICES") == "1":
    if os.environ.get("CUDA_VISIBLE_DEVICES") != "1":
        os.kill(os.getppid(), signal.SIGTERM)
    time.sleep(600)
open("ran", "w").close()
"""
    write(project, second_run_interrupts, PASSES)
    command = [sys.executable, "-m", "calibrate", "soak", "--json", "all.json", *devices]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "0"}
    soak = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert soak.returncode == 143
    assert soak.stdout.splitlines()[-1].split()[:4] == ["pass", "1", "of", "1"]
    assert len(json.loads((project.path / "all.json").read_text())["checks"]) == 1


@pytest.mark.parametrize(("count", "total"), [(0, 24), (6, 8), (24, 24), (500, 5000)])
def test_the_interval_is_exact(count, total):
    expected = pytest.importorskip("scipy.stats").binomtest(count, total).proportion_ci()
    assert exact_interval(count, total) == pytest.approx(tuple(expected), abs=1e-6)
