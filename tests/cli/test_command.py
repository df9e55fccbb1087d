import json
import runpy

import pytest

from calibrate._cli.main import main
from tests.conftest import ROOT
from tests.model import MS, Device


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "ours"')
    monkeypatch.chdir(tmp_path)


def test_demo(capsys):
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    assert all(verdict in output for verdict in ("pass:", "violation:", "calibration failure ("))


def test_the_fixed_workload_example_runs(capsys):
    runpy.run_path(ROOT / "examples" / "fixed_against_calibrated.py")["main"](1)
    verdicts = [
        line.split()[1:] for line in capsys.readouterr().out.splitlines() if "calibrated" in line
    ]
    assert verdicts == [["1", "pass"], ["1", "violation"]]


@pytest.mark.parametrize("arguments", [[], ["nonsense"], ["run"], ["profiles", "diff", "one"]])
def test_bad_usage_is_status_2(arguments):
    with pytest.raises(SystemExit) as caught:
        main(arguments)
    assert caught.value.code == 2


def test_profiles_are_listed_and_shown_as_text(capsys):
    Device().report(name="copy\x1b[2J", cache=True)
    Device().report(name="other", cache=True)
    assert main(["profiles"]) == 0
    listing = capsys.readouterr().out
    assert r"copy\x1b[2J" in listing
    assert listing.endswith(": 2\n")
    assert main(["profiles", "show", "other"]) == 0
    assert json.loads(capsys.readouterr().out.partition("\n")[2])["check"]["loop"] == "other"
    assert main(["profiles", "show", "absent"]) == 1


def test_exported_profiles_are_hits_in_another_checkout(tmp_path, monkeypatch):
    assert main(["profiles", "export"]) == 1
    Device().report(cache=True)
    assert main(["profiles", "export"]) == 0
    assert main(["profiles", "clear"]) == 0
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "renamed"')
    assert Device().report(cache=True).profile == "hit"


def test_clear_deletes_only_our_own_files(cache):
    for name in ("first", "second", "newer"):
        Device().report(name=name, cache=True)
    (newer,) = cache.glob("*/newer-*")
    newer.write_text('{"format_version": 2}')
    (newer.parent / "notes.json").touch()
    assert main(["profiles", "clear", "first"]) == 0
    assert len(list(cache.glob("*/*"))) == 3
    assert main(["profiles", "--cache", str(cache), "clear"]) == 0
    assert {path.name for path in cache.glob("*/*")} == {newer.name, "notes.json"}


def test_diff_gives_settings_and_timings(capsys, monkeypatch):
    Device(jitter=0, per_task=3000).report(device="left", cache=True)
    monkeypatch.setenv("NCCL_ALGO", "Ring\x1b" + "g" * 500)
    Device(jitter=0, per_task=2 * MS).report(device="right", cache=True)
    assert main(["profiles", "diff", "left", "right"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["NCCL_ALGO", "unset", r"Ring\x1b" + "g" * 49 + "..."] in rows
    left, left_unit, *right = rows[-1][:4]
    assert (round(float(left)), left_unit, *right) == (3, "us", "2", "ms")
    assert main(["profiles", "diff", "left", "t"]) == 2
