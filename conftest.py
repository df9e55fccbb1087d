"""A missing runtime is a visible skip on a user's machine, and a failure in CI."""

import os

import pytest


def pytest_ignore_collect(collection_path, config):
    """A GPU machine may have only pytest and the frameworks, so it imports no other test."""
    if config.option.markexpr == "gpu" and collection_path.suffix == ".py":
        return "pytest.mark.gpu" not in collection_path.read_text(encoding="utf-8") or None
    return None


def _refuse_skip(report):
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
