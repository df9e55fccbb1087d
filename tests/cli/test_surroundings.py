"""What the commands do about paths, signals and systems."""

import json
import os
import signal
import subprocess
import sys
from importlib import metadata

import psutil
import pytest

from calibrate._cli.main import main
from tests.conftest import ROOT
from tests.model import Device
from tests.suites import PASSES, write

RUN = ["run", "--size=1:8"]
SAMPLE = str(ROOT / "tests" / "formats" / "results-1.json")
CALIBRATE = [sys.executable, "-m", "calibrate"]


@pytest.mark.parametrize("name", [".", "new/", "~", "pipe"])
@pytest.mark.parametrize(
    "command",
    [[*RUN, "--json={}", "--", "touch", "ran"], ["soak", "--json={}"], ["report", SAMPLE, "-o={}"]],
)
def test_an_output_that_cannot_be_a_file_is_refused_first(project, capsys, command, name):
    write(project, "open('ran', 'w')")
    os.mkfifo("pipe")
    assert main([part.replace("{}", name) for part in command]) == 2
    assert "takes a file's name" in capsys.readouterr().err
    assert not os.path.exists("ran")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Device().report(cache="~/cache")
    assert main([*RUN, "--json=~/out.json", "--", "true"]) == 1
    assert main(["report", "~/out.json", "--output=~/page.html"]) == 0
    assert main(["profiles", "export", "--cache=~/cache", "--to=~/kept"]) == 0
    assert os.listdir() == ["home"]
    assert sorted(os.listdir("home")) == ["cache", "kept", "out.json", "page.html"]


HANGS_UP = """
import os, signal, time
open("pid", "w").write(str(os.getpid()))
# The second hang-up comes while the command is stopping this process.
hang_up = lambda *_: os.kill(os.getppid(), signal.SIGHUP)
signal.signal(signal.SIGTERM, hang_up)
hang_up()
time.sleep(600)
"""


@pytest.mark.parametrize(
    "command",
    [[*RUN, "--", sys.executable, "test_suite.py"], ["warm", "--devices=0"], ["soak", "-n1"]],
)
def test_a_hang_up_leaves_no_child(project, command):
    project.makepyfile(test_suite=HANGS_UP)
    ended = subprocess.run(
        [*CALIBRATE, *command], preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    )
    assert ended.returncode == 128 + signal.SIGHUP
    assert not psutil.pid_exists(int((project.path / "pid").read_text()))


def test_a_hang_up_as_a_child_starts_leaves_none(project, monkeypatch):
    started, popen = [], subprocess.Popen

    def start_and_hang_up(*arguments, **options):
        started.append(popen(*arguments, **options))
        os.kill(os.getpid(), signal.SIGTERM)
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start_and_hang_up)
    with pytest.raises(SystemExit):
        main([*RUN, "--", "sleep", "60"])
    assert started[-1].returncode == -signal.SIGTERM


def test_nohup_is_respected(project):
    write(project, "os.kill(os.getppid(), 1)", PASSES)
    assert subprocess.run(["nohup", *CALIBRATE, "soak", "-n1"]).returncode == 0


def test_a_killed_soak_keeps_its_finished_runs(project):
    second_run_kills = """
if os.path.exists("ran"):
    os.kill(os.getppid(), 9)
    os._exit(0)
open("ran", "w")
"""
    write(project, second_run_kills, PASSES)
    environment = os.environ | {"TMPDIR": str(project.path)}
    assert subprocess.run([*CALIBRATE, "soak", "--json=all.json"], env=environment).returncode == -9
    assert len(json.loads((project.path / "all.json").read_text())["checks"]) == 1


@pytest.mark.parametrize("command", [[*RUN, "--", "true"], ["warm", "--devices=0"], ["soak"]])
def test_windows_is_refused_only_where_there_are_children(project, monkeypatch, capsys, command):
    for module, name in ((os, "killpg"), (signal, "SIGHUP"), (signal, "SIGQUIT")):
        monkeypatch.delattr(module, name)
    assert main(command) == 2
    assert "On Windows" in capsys.readouterr().err
    assert main(["report", SAMPLE]) == 0


def test_help_needs_no_installed_distribution(monkeypatch, capsys):
    monkeypatch.setattr(metadata.Distribution, "discover", lambda **_: iter(()))
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    assert "usage: calibrate" in capsys.readouterr().out
