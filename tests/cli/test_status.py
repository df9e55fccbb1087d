import pytest

from calibrate._cli.main import main
from calibrate._reporting import results

PARENT, NO_TESTS = (1, {}), (5, {})


def ran(status):
    return status, {"test": "failed" if status else "passed"}


@pytest.mark.parametrize(
    ("runs", "status"),
    [
        ([ran(0), ran(0), NO_TESTS], 0),
        ([ran(0), ran(75)], 75),
        ([PARENT, ran(0), ran(75)], 75),
        ([PARENT, ran(1), ran(75)], 1),
        ([PARENT, ran(0)], 1),
        ([ran(75), (None, {})], 1),
        ([ran(75), (2, {})], 1),
        ([NO_TESTS], 1),
    ],
)
def test_the_status_of_several_runs(tmp_path, runs, status):
    for number, (exit_status, tests) in enumerate(runs):
        results.write(tmp_path / f"{number}.json", [], tests, exit_status)
    assert main(["status", *map(str, tmp_path.iterdir())]) == status


def test_a_missing_file_is_a_failure(tmp_path, capsys):
    assert main(["status", str(tmp_path / "*.json")]) == 1
    assert "no such file" in capsys.readouterr().err
