"""The exit status and the table are right however the tests are written, run and stopped."""

from xml.etree import ElementTree

import pytest

from tests.suites import CANNOT_CALIBRATE, PASSES, UNRELATED_FAILURE, VIOLATES, needs_posix, write

ONE_WORKER = ("-p", "xdist.plugin", "-n1")
FORKED = ("-p", "tests.plugin.forked")
ALL_FORKED = pytest.param((*FORKED, "--forked"), marks=needs_posix)
UNITTEST = """
import unittest
def check(): return calibrate.does_not_wait("plain", size=SIZE, cache=False, lock=False)
class Case(unittest.TestCase):
"""


@pytest.fixture(autouse=True)
def no_settings(project, monkeypatch, cache):
    """Any setting would load the whole plugin before the first test."""
    monkeypatch.delenv("CALIBRATE_CACHE")
    monkeypatch.delenv("CALIBRATE_LOCK")
    project.makeconftest(f"""
import os
def pytest_collection():
    os.environ.update(CALIBRATE_CACHE={str(cache)!r}, CALIBRATE_LOCK="off")
""")


@pytest.mark.parametrize("flags", [("-x",), (*ONE_WORKER, "-x"), ("--sw",), ALL_FORKED])
@pytest.mark.parametrize(("test", "status"), [(CANNOT_CALIBRATE, 75), (VIOLATES, 1)], ids="CV")
def test_however_the_run_is_stopped_or_split(project, flags, test, status):
    write(project, test, PASSES)
    run = project.runpytest_subprocess(*flags)
    assert run.ret == status
    run.stdout.fnmatch_lines(["checks: 1 *"])


@needs_posix
def test_a_test_that_is_marked_forked(project):
    write(project, "\n@pytest.mark.forked", CANNOT_CALIBRATE)
    assert project.runpytest_subprocess(*FORKED).ret == 75


@pytest.mark.parametrize("stop", ["raise KeyboardInterrupt", "pytest.exit('stop')"])
def test_a_real_interruption_is_not_taken_for_a_calibration_failure(project, stop):
    write(project, CANNOT_CALIBRATE, f"def test_stops(): {stop}")
    assert project.runpytest_subprocess().ret == pytest.ExitCode.INTERRUPTED


def test_stopping_at_an_unrelated_failure_keeps_pytests_status(project):
    write(project, PASSES, UNRELATED_FAILURE)
    assert project.runpytest("--sw").ret == pytest.ExitCode.INTERRUPTED


@pytest.mark.parametrize(("device", "status"), [("launch_share=1", 75), ("waits=1", 0)])
def test_expected_failure_covers_only_a_violation(project, device, status):
    body = f"    @unittest.expectedFailure\n    def test(self): Device({device}).feed(check())"
    write(project, UNITTEST, body)
    assert project.runpytest().ret == status


def test_checks_without_the_fixture_are_in_the_table_and_fail_if_unfinished(project):
    tests = """
    def test_a_breaks(self):
        for trial in check():
            break
    def test_b_passes(self):
        Device().feed(check())
    def test_c_expects_an_error(self):
        with self.assertRaises(calibrate.UsageError):
            for trial in check():
                trial.hold(print)
    def test_d_reads_the_report(self):
        for trial in (made := check()):
            break
        assert made.report.verdict == "incomplete"
    def test_e_never_begins(self):
        check()
    def test_f_steps_by_hand(self):
        next(iter(check()))
    def test_g_skips(self):
        for trial in check():
            self.skipTest("no device")
"""
    write(project, UNITTEST, tests)
    run = project.runpytest_subprocess()
    run.assert_outcomes(passed=1, failed=5, skipped=1)
    run.stdout.fnmatch_lines(
        [
            "*test_a_breaks*",
            "*left early*",
            "incomplete *test_a_breaks plain",
            "pass *test_b_passes plain",
            "checks: 6 incomplete, 1 pass",
        ]
    )


def test_a_check_that_a_fixture_made_may_be_meant_for_a_later_test(project):
    tests = """
@pytest.fixture(scope="module")
def check():
    return calibrate.does_not_wait("shared", size=SIZE)
def test_first(check): pass
def test_second(check): Device().feed(check)
"""
    write(project, tests)
    project.runpytest_subprocess().assert_outcomes(passed=2)


@pytest.mark.parametrize("afterwards", ["pass", "check.report", "calibrate.UsageError()"])
def test_nothing_excuses_an_unfinished_check_of_the_fixtures(project, afterwards):
    test = f"""
def test(overlap):
    next(iter(check := overlap.waits(size=SIZE)))
    {afterwards}
"""
    write(project, test)
    project.runpytest().assert_outcomes(failed=1)


if hasattr(pytest, "Subtests"):  # since pytest 9

    @pytest.mark.parametrize("table", ["pyproject.toml", "pytest.toml"])
    @pytest.mark.parametrize(("value", "seconds"), [("30", 30), ('"off"', 0), ("false", 0)])
    def test_the_lock_in_native_toml(project, table, value, seconds):
        (project.path / "tox.ini").unlink()
        header = "[tool.pytest]" if table == "pyproject.toml" else "[pytest]"
        (project.path / table).write_text(f"{header}\ncalibrate_lock = {value}")
        write(project, f"def test(overlap): assert overlap._surroundings.lock_seconds == {seconds}")
        assert project.runpytest_subprocess().ret == 0

    @pytest.mark.parametrize("flags", [(), ONE_WORKER])
    def test_subtests(project, flags):
        tests = """
def test_inside_a_loop(overlap, subtests):
    device = Device()
    for trial in overlap.does_not_wait(size=SIZE):
        with subtests.test():
            trial.record(**device.answer(trial.size, trial.idle, trial.lead_ns))

def test_around_a_loop(overlap, subtests):
    with subtests.test():
        Device(launch_share=1).feed(overlap.does_not_wait(size=SIZE))
"""
        write(project, tests)
        run = project.runpytest_subprocess(*flags)
        assert run.ret == 75
        run.stdout.fnmatch_lines(["checks: 1 calibration failure, 1 pass"])


def test_any_verdict_but_a_calibration_failure_is_the_runtimes_fault(project):
    test = """
from calibrate._reporting.errors import VerdictError
class Other(VerdictError, AssertionError): pass
def test():
    try:
        raise Other(Device(waits=1).report())
    finally:
        pytest.skip()
"""
    write(project, test)
    project.runpytest().assert_outcomes(failed=1)


@pytest.mark.parametrize("flags", [(), ONE_WORKER, ALL_FORKED])
def test_junit_says_calibration_failure(project, flags):
    write(project, CANNOT_CALIBRATE)
    project.runpytest_subprocess("--junitxml=junit.xml", *flags)
    (error,) = ElementTree.parse(project.path / "junit.xml").iter("error")
    assert error.get("message").startswith("calibration failure (launch-blocks)")
