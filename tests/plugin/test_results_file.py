"""The results file holds every check that has ended, however the run ends."""

import json

import pytest

from tests.suites import CANNOT_CALIBRATE, PASSES, needs_posix, write

ONE_WORKER = ("-p", "xdist.plugin", "-n1")
FORKED = ("-p", "tests.plugin.forked", "--forked")
DIES = """
def test_dies(overlap):
    Device().feed(overlap.does_not_wait(size=SIZE))
    for trial in (stuck := overlap.waits(size=SIZE)):
        {}
"""


def run(project, *flags):
    status = project.runpytest_subprocess("--calibrate-json=out.json", *flags).ret
    return status, json.loads((project.path / "out.json").read_text())


def verdicts(results):
    return [(check["test"].partition("::")[2], check["verdict"]) for check in results["checks"]]


@pytest.mark.parametrize(
    ("signal", "flags", "ended"),
    [
        (15, (), None),
        (9, (), None),
        (9, ONE_WORKER, 1),
        pytest.param(9, FORKED, 1, marks=needs_posix),
    ],
)
def test_a_killed_process_loses_no_check_that_had_ended(project, signal, flags, ended):
    write(project, PASSES, DIES.format(f"os.kill(os.getpid(), {signal})"))
    _, results = run(project, *flags)
    assert verdicts(results) == [("test_passes", "pass"), ("test_dies", "pass")]
    assert results["exit_status"] == ended


@pytest.mark.parametrize("flags", [(), ONE_WORKER, pytest.param(FORKED, marks=needs_posix)])
def test_the_watchdogs_last_report_is_kept(project, flags):
    last = "runner.check_ended(stuck.report.to_dict() | {'verdict': 'hung'}); os._exit(1)"
    write(project, "from calibrate._support import runner", DIES.format(last))
    status, results = run(project, *flags)
    assert (status, verdicts(results)) == (1, [("test_dies", "pass"), ("test_dies", "hung")])


@pytest.mark.parametrize("flags", [(), ONE_WORKER, pytest.param(FORKED, marks=needs_posix)])
def test_a_whole_run_leaves_each_check_once_and_nothing_else(project, flags):
    write(project, PASSES, CANNOT_CALIBRATE)
    status, results = run(project, *flags)
    assert [verdict for _, verdict in verdicts(results)] == ["pass", "calibration-failure"]
    assert list(results["tests"].values()) == ["passed", "failed"]
    assert status == results["exit_status"] == 75
    assert not list(project.path.glob(".calibrate*"))


def test_an_earlier_runs_file_does_not_stand_for_one_that_crashed(project):
    write(project, PASSES)
    assert run(project)[0] == 0
    write(project, "os._exit(3)")
    _, results = run(project)
    assert (results["checks"], results["exit_status"]) == ([], None)


def test_placeholders_and_the_home_folder(project, monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("RANK", "3")
    write(project, "open('pid', 'w').write(str(os.getpid()))", PASSES)
    project.runpytest_subprocess("--calibrate-json=~/{rank}/{pid}.json")  # pytester's home
    pid = (project.path / "pid").read_text()
    assert [path.name for path in (project.path / "3").iterdir()] == [f"{pid}.json"]


@pytest.mark.parametrize("name", [".", "new/", "~"])
def test_a_folder_is_refused_before_the_run(project, name):
    write(project, "open('ran', 'w')")
    result = project.runpytest(f"--calibrate-json={name}")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--calibrate-json*is a folder*"])
    assert not (project.path / "ran").exists()
