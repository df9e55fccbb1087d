"""The project's own runs must not pass by being run again and again."""

import pytest

from tests.conftest import ROOT

FLAKY = """
import pytest
seen = set()

@pytest.mark.parametrize("number", range({}))
def test_fails_at_first(number):
    is_new = number not in seen
    seen.add(number)
    assert not is_new
"""


@pytest.mark.parametrize("workers", [(), ("-p", "xdist.plugin", "-n1")])
@pytest.mark.parametrize(("count", "status"), [(5, 0), (6, 1)])
def test_more_than_a_few_reruns_fail_the_run(project, workers, count, status):
    project.makeconftest((ROOT / "conftest.py").read_text(encoding="utf-8"))
    project.makepyfile(FLAKY.format(count))
    result = project.runpytest_subprocess("-p", "pytest_rerunfailures", "--reruns=2", *workers)
    result.stdout.fnmatch_lines([f"*{count} tests needed a rerun*"])
    assert result.ret == status
