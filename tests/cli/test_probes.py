import json
import shutil
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from calibrate._cli.main import main
from tests.conftest import ROOT


@pytest.fixture
def probe(tmp_path, monkeypatch, capsys):
    """Runs a Python probe on a modelled device, with `each_trial` run before it answers."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(*flags, device="", each_trial="", after=""):
        script = f"""
import json, os, subprocess, sys, time
from tests.model import Device
device = Device({device})
print("UCX WARN a line of log")
for line in sys.stdin:
    asked = json.loads(line)
    answer = device.answer(asked["size"], asked["idle"], asked["lead_ns"])
    answer |= {{"value": asked["token"], "unknown": 1}}
{textwrap.indent(each_trial, "    ")}
    print("CALIBRATE", json.dumps(answer))
{after}
"""
        (tmp_path / "probe.py").write_text(script)
        command = [sys.executable, "-u", str(tmp_path / "probe.py")]
        return main(["run", "--size", "1:1000000", *flags, "--", *command]), capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("flags", "how", "status", "verdict"),
    [
        ([], {}, 0, "pass"),
        (["--waits"], {"device": "waits=1"}, 0, "pass"),
        ([], {"each_trial": "os.write(1, b'\\xef\\xbb\\xbf')"}, 0, "pass"),
        ([], {"each_trial": "answer['value'] = [[float(asked['token'])]]"}, 0, "pass"),
        ([], {"device": "waits=1"}, 1, "violation"),
        ([], {"device": "launch_share=1"}, 75, "calibration-failure"),
        ([], {"each_trial": "answer['value'] = [0]"}, 1, "wrong-result"),
    ],
)
def test_statuses_and_results(probe, tmp_path, flags, how, status, verdict):
    assert probe("--json", str(tmp_path / "out.json"), *flags, **how)[0] == status
    results = json.loads((tmp_path / "out.json").read_text())
    assert [check["verdict"] for check in results["checks"]] == [verdict]
    assert results["exit_status"] == status


def test_a_probe_has_a_profile(probe, tmp_path):
    for _ in range(2):
        probe(
            "--json", str(tmp_path / "out.json"), each_trial="print('x' * 99_999, file=sys.stderr)"
        )
    assert json.loads((tmp_path / "out.json").read_text())["checks"][0]["profile"] == "hit"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("sys.exit(0)", "exited with status 0 before it answered"),
        ("del answer['read_ns']", "without read_ns"),
        ("answer['read_ns'] = -1", "read_ns must be"),
        ("print('CALIBRATE {')", "not JSON"),
        *(
            (f"answer['value'] = {value}", "bad answer: value must be")
            for value in ("str(asked['token'])", "{}", "None", "True", "[[1, '1']]")
        ),
        ("os.write(1, 'CALIBRATE {}\\n'.encode('utf-16'))", "prints UTF-16"),
        ("answer = 7", "not a JSON object"),
        ("while True: sys.stdout.write('x' * 9999)", "a line of more than"),
    ],
)
def test_a_faulty_probe_gets_a_clear_error_and_its_log(probe, fault, words):
    status, output = probe(each_trial=fault)
    assert status == 1
    assert words in output.err
    assert "Its log ends" in output.err
    assert len(output.err) < 5000


def test_a_hang_leaves_no_child_running(capsys):
    script = "trap '' TERM; sleep 600 & echo child $!; wait"
    assert main(["run", "--size", "1:8", "--time-limit", "1", "--", "sh", "-c", script]) == 1
    error = capsys.readouterr().err
    assert "no answer in 1 s" in error
    try:
        child = psutil.Process(int(error.split()[-1]))
        while child.status() != psutil.STATUS_ZOMBIE:
            assert child.create_time() + 60 > time.time(), "still running"
    except psutil.NoSuchProcess:
        pass


def test_a_crash_after_the_last_trial_is_a_failure(probe):
    status, output = probe(after="sys.exit(3)")
    assert (status, "status 3 after its last trial" in output.err) == (1, True)


def test_a_missing_program(capsys):
    assert main(["run", "--size", "1:8", "--", "/no/such/program"]) == 1
    assert "cannot start /no/such/program" in capsys.readouterr().err


@pytest.mark.parametrize(
    "sizes", [["8"], ["8:1"], ["0:8"], ["a:b"], ["1:8", "n=1:8"], ["n=1:8"] * 2]
)
def test_a_bad_size_is_bad_usage(sizes):
    assert main(["run", *(f"--size={size}" for size in sizes), "--", "true"]) == 2


def test_the_cpp_example(tmp_path):
    if not shutil.which("c++"):
        pytest.skip("no C++ compiler")
    source, built = ROOT / "examples" / "native" / "probe.cpp", tmp_path / "probe"
    subprocess.run(["c++", "-std=c++17", "-pthread", source, "-o", built], check=True)
    assert main(["run", "--size", "1:1000000", "--", str(built)]) == 0
