"""Keeps a run from passing on too little: on skips in CI, or on many reruns."""

import os

import pytest

MOST_RERUN_TESTS = 5  # a bad host leaves a check undecided now and then; more is a fault of ours


def pytest_ignore_collect(collection_path, config):
    """A GPU machine may have only pytest and the frameworks, so it imports no other test."""
    if config.option.markexpr == "gpu" and collection_path.suffix == ".py":
        return "pytest.mark.gpu" not in collection_path.read_text(encoding="utf-8") or None
    return None


def pytest_sessionfinish(session):
    if len(_rerun_tests(session.config)) > MOST_RERUN_TESTS:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if tests := _rerun_tests(config):
        title = f"{len(tests)} tests needed a rerun, of at most {MOST_RERUN_TESTS}"
        terminalreporter.section(title, red=len(tests) > MOST_RERUN_TESTS)
        terminalreporter.line("\n".join(tests))


def _rerun_tests(config):
    stats = getattr(config.pluginmanager.get_plugin("terminalreporter"), "stats", {})
    return sorted({report.nodeid for report in stats.get("rerun", ())})


def _refuse_skip(report):
    """A missing runtime is a visible skip on a user's machine, and a failure in CI."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI must run everything but the GPU tests. {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _refuse_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    # --calibrate-only ends every test as a skip.
    if not (item.get_closest_marker("gpu") or item.config.getoption("--calibrate-only")):
        _refuse_skip(report)
