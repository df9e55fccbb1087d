import json
import sys
from xml.etree import ElementTree

import pytest

from calibrate._profiles import format
from tests.suites import CANNOT_CALIBRATE, PASSES, UNRELATED_FAILURE, VIOLATES, write

XDIST = ("-p", "xdist.plugin", "-n")
RERUNS = ("-p", "pytest_rerunfailures", "--reruns", "2")


def results(project, *arguments):
    project.runpytest("--calibrate-json=out.json", *arguments)
    return json.loads((project.path / "out.json").read_text())["checks"]


@pytest.mark.parametrize(
    ("tests", "status"),
    [
        ([PASSES], 0),
        ([PASSES, VIOLATES], 1),
        ([PASSES, CANNOT_CALIBRATE], 75),
        ([CANNOT_CALIBRATE, VIOLATES], 1),
        ([CANNOT_CALIBRATE, UNRELATED_FAILURE], 1),
    ],
)
def test_exit_status(project, tests, status):
    write(project, *tests)
    assert project.runpytest().ret == status


@pytest.mark.parametrize("workers", [(), (*XDIST, "2")])
def test_a_calibration_failure_is_told_apart_everywhere(project, workers):
    write(project, PASSES, CANNOT_CALIBRATE)
    run = project.runpytest("-v", "--junitxml=junit.xml", *workers)
    assert run.ret == 75
    run.assert_outcomes(passed=1, errors=1)
    for line in (
        "*CALIBRATION FAILURE*",
        "E *launch-blocks*",
        "checks: 1 calibration failure, 1 pass",
    ):
        run.stdout.fnmatch_lines([line])
    junit = ElementTree.parse(project.path / "junit.xml")
    assert [len(junit.findall(f".//{tag}")) for tag in ("failure", "error", "testcase")] == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize("test", [CANNOT_CALIBRATE, VIOLATES])
def test_other_plugins_see_only_the_three_phases(project, test):
    project.makeconftest("def pytest_runtest_logreport(report): print('\\nPHASE', report.when)")
    write(project, test)
    lines = project.runpytest("-s", "--junitxml=junit.xml").stdout.lines
    phases = [line.split()[1] for line in lines if line.startswith("PHASE")]
    assert phases == ["setup", "call", "teardown"]
    suite = ElementTree.parse(project.path / "junit.xml").find("testsuite")
    counts = [suite.get(name) for name in ("tests", "errors", "failures")]
    assert counts == (["1", "1", "0"] if test is CANNOT_CALIBRATE else ["1", "0", "1"])


def test_its_letter(project):
    write(project, PASSES, CANNOT_CALIBRATE, VIOLATES)
    project.runpytest().stdout.fnmatch_lines(["test_suite.py .CF *"])


def test_it_is_a_skip_only_on_request_and_still_counted(project):
    write(project, CANNOT_CALIBRATE, VIOLATES)
    run = project.runpytest("--calibrate-failure=skip")
    run.assert_outcomes(skipped=1, failed=1)
    run.stdout.fnmatch_lines(["checks: 1 calibration failure, 1 violation"])


def test_flag_beats_variable_beats_ini(project, monkeypatch):
    write(project, CANNOT_CALIBRATE)
    project.makeini("[pytest]\ncalibrate_failure = skip")
    assert project.runpytest().ret == 0
    monkeypatch.setenv("CALIBRATE_FAILURE", "error")
    assert project.runpytest().ret == 75
    assert project.runpytest("--calibrate-failure=skip").ret == 0


def test_keyword_beats_flag(project):
    write(project, PASSES.replace("SIZE", "SIZE, cache='keyword'"))
    project.runpytest("--calibrate-cache=flag")
    assert [path.parts[-3] for path in project.path.glob("*/*/*.json")] == ["keyword"]


@pytest.mark.parametrize("name", ["FAILURE", "REFRESH", "LOCK"])
def test_a_bad_setting_is_a_usage_error(project, monkeypatch, name):
    monkeypatch.setenv(f"CALIBRATE_{name}", "perhaps")
    run = project.runpytest()
    assert run.ret == pytest.ExitCode.USAGE_ERROR
    run.stderr.fnmatch_lines([f"*CALIBRATE_{name}*perhaps*"])


def test_xfail_does_not_swallow_a_calibration_failure(project):
    write(project, "\n@pytest.mark.xfail", CANNOT_CALIBRATE, "\n@pytest.mark.xfail", VIOLATES)
    run = project.runpytest()
    run.assert_outcomes(errors=1, xfailed=1)
    assert run.ret == 75


def test_only_a_calibration_failure_can_be_rerun_into_a_pass(project):
    source = """
@pytest.mark.parametrize("first", [[{"waits": 1}], [{"launch_share": 1}]], ids=["waits", "blocks"])
def test_once(overlap, first):
    Device(**first.pop() if first else {}).feed(overlap.does_not_wait(size=SIZE))
"""
    write(project, source)
    run = project.runpytest(*RERUNS, "-rf")
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines(["FAILED*test_once?waits?*"])


@pytest.mark.parametrize(
    "clean_up", ["pytest.skip()", "Device(launch_share=1).feed(overlap.waits(size=SIZE))"]
)
def test_a_violation_on_its_way_out_is_never_skipped(project, clean_up):
    source = f"""
def test_both(overlap):
    try:
        Device(waits=1).feed(overlap.does_not_wait(size=SIZE))
    finally:
        {clean_up}
"""
    write(project, source)
    project.runpytest("--calibrate-failure=skip").assert_outcomes(failed=1)


def test_leaving_the_loop_early_fails_the_test(project):
    source = """
def test_breaks(overlap):
    for trial in overlap.does_not_wait(size=SIZE):
        break

def test_never_loops(overlap):
    overlap.waits(size=SIZE)

def test_skips(overlap):
    for trial in overlap.does_not_wait(size=SIZE):
        pytest.skip()

def test_forgets(overlap):
    pass
"""
    write(project, source)
    run = project.runpytest()
    run.assert_outcomes(failed=2, skipped=1, passed=1, warnings=1)
    run.stdout.fnmatch_lines(["*left early*"])


def test_calibrate_only_saves_profiles_and_skips(project):
    control = """
def test_control(overlap):
    with pytest.raises(calibrate.OrderingViolation):
        Device(waits=1).feed(overlap.does_not_wait(size=SIZE))
"""
    write(project, PASSES, control, UNRELATED_FAILURE)
    run = project.runpytest("--calibrate-only")
    run.assert_outcomes(skipped=2, deselected=1)
    run.stdout.fnmatch_lines(["checks: 2 calibrated"])
    assert [check["profile"] for check in results(project)] == ["hit", "hit"]
    assert [check["profile"] for check in results(project, "--calibrate-refresh")] == ["miss"] * 2


def test_each_parameter_and_loop_has_its_own_profile(project, cache):
    source = """
@pytest.mark.parametrize("n", [1, 2])
def test_loops(overlap, n):
    for name in (None, None, "named"):
        Device().feed(overlap.does_not_wait(name, size=SIZE))
"""
    write(project, source)
    assert [check["profile"] for check in results(project)] == ["miss"] * 6
    assert len(list(cache.glob("*/*.json"))) == 6


@pytest.mark.parametrize("flags", [(), (*XDIST, "1")])
def test_a_check_without_the_fixture_or_any_setting_is_still_told_apart(
    project, monkeypatch, flags
):
    for name in ("CALIBRATE_CACHE", "CALIBRATE_LOCK"):
        monkeypatch.delenv(name)
    source = """
def test_plain():
    Device(launch_share=1).feed(calibrate.waits("x", size=SIZE, cache=False, lock=False))
"""
    write(project, source)
    assert project.runpytest(*flags).ret == 75


def test_results_that_cannot_be_written_fail_the_run(project):
    path = write(project, PASSES)
    run = project.runpytest(f"--calibrate-json={path}/out.json")
    assert run.ret == 1
    run.stdout.fnmatch_lines(["*cannot write*out.json*"])


def test_a_run_that_does_not_use_it_imports_nothing_heavy(project):
    heavy = {"numpy", "filelock", "platformdirs", "rich", "joblib", "calibrate._engine"}
    project.makepyfile(f"import sys\ndef test(): assert not {heavy} & set(sys.modules)")
    run = project.run(sys.executable, "-m", "pytest")
    run.assert_outcomes(passed=1)
    run.stdout.no_fnmatch_line("*= calibrate =*")


def test_eight_workers_share_a_device_and_a_cache_and_one_is_killed(project, cache):
    source = f"""
@pytest.mark.parametrize("n", range(16))
def test_real(n):
    # One name for all, so that they write the same file.
    check = calibrate.does_not_wait("shared", size=SIZE, device={str(cache)!r}, lock=120)
    for number, trial in enumerate(check):
        if (n, number) == (3, 5):
            os.kill(os.getpid(), 9)
        with trial.during(calibrate.successors.on_thread(trial.size)):
            pass
"""
    write(project, source)
    run = project.runpytest_subprocess(
        *XDIST, "8", "--calibrate-refresh", "-W", "error::UserWarning"
    )
    run.assert_outcomes(passed=15, failed=1)
    run.stdout.fnmatch_lines(["*crashed while running*test_real?3?*"])
    (path,) = cache.glob("*/*.json")
    assert format.read(path).title == "shared"


def test_pytester_runs_inside_the_run_leave_the_plugin_whole(project, monkeypatch):
    nested = """
def test_nested(pytester):
    pytester.makepyfile("def test(): pass")
    for _ in range(2):
        pytester.runpytest("--calibrate-refresh").assert_outcomes(passed=1)

def test_afterwards(overlap):
    Device().feed(overlap.does_not_wait(size=SIZE, cache=False, lock=False))
"""
    write(project, nested)
    # Either variable would load the whole plugin at the start.
    monkeypatch.delenv("CALIBRATE_CACHE")
    monkeypatch.delenv("CALIBRATE_LOCK")
    project.runpytest_subprocess("-p", "pytester").assert_outcomes(passed=2)
