"""Files that a release stored. Add samples to `formats/`, but change none that is there."""

import json
import shutil

import pytest

from calibrate._cli.main import main
from calibrate._device import identity
from calibrate._profiles import format
from tests.conftest import ROOT
from tests.model import Device

FORMATS = ROOT / "tests" / "formats"


@pytest.fixture
def simulated_host(tmp_path, monkeypatch):
    """The device and project that the stored profiles were measured for."""
    processor = {"cpu": "Simulated", "architecture": "x86_64", "system": "Linux"}
    monkeypatch.setattr(identity, "_processor", lambda: processor)
    monkeypatch.setattr(identity, "usable_cores", lambda: 2)
    for name in identity.REMOVE_ASYNCHRONY + identity.CHANGE_TIMING + identity.SELECT_A_CARD:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NCCL_ALGO", "Ring")
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "sample"')
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kept_as", ["cache", "profiles"])
def test_a_profile_of_format_version_1_is_a_hit(simulated_host, tmp_path, kept_as):
    folder = shutil.copytree(FORMATS / f"{kept_as}-1", tmp_path / "stored")
    (path,) = folder.glob("*/*.json")
    assert format.read(path).document() == json.loads(path.read_text())
    assert Device().report(**{"cache": True, kept_as: folder}).profile == "hit"


def test_results_of_format_version_1_open(tmp_path):
    assert main(["report", str(FORMATS / "results-1.json"), "-o", str(tmp_path / "page.html")]) == 0
    assert (tmp_path / "page.html").read_text().count("<section") == 3
