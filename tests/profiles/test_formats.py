"""Files that a release stored. Add samples to `formats/`, but change none that is there."""

import json
import shutil

import pytest

from calibrate._cli.main import main
from calibrate._device import identity, processor
from calibrate._profiles import format
from calibrate._profiles.store import Slot
from tests.conftest import ROOT
from tests.model import Device

FORMATS = ROOT / "tests" / "formats"


@pytest.fixture
def simulated_host(tmp_path, monkeypatch):
    """The device and project that the stored profiles were measured for."""
    described = {"cpu": "Simulated", "architecture": "x86_64", "system": "Linux"}
    monkeypatch.setattr(processor, "describe", lambda: described)
    monkeypatch.setattr(processor, "assigned_cores", lambda: 2)
    monkeypatch.setattr(processor, "CGROUPS", str(tmp_path / "cgroup"))
    for name in identity.IN_EVERY_IDENTITY + identity.SELECT_A_CARD:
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


def slot_of_the_samples(tmp_path):
    cache, committed = (
        shutil.copytree(FORMATS / f"{name}-1", tmp_path / name) for name in ("cache", "profiles")
    )
    (cached,) = cache.glob("*/*.json")
    device = identity.Device.detect(identity.Hardware(), None).identity
    return Slot(cache, committed, device, "sample", format.read(cached).check), cached


def test_dropping_deletes_only_the_caches_file(simulated_host, tmp_path):
    slot, cached = slot_of_the_samples(tmp_path)
    for _ in range(3):
        assert slot.load()
        slot.drop()
        assert not cached.exists()


def test_dropping_spares_a_newer_releases_file(simulated_host, tmp_path):
    slot, cached = slot_of_the_samples(tmp_path)
    cached.write_text(json.dumps(json.loads(cached.read_text()) | {"format_version": 2}))
    slot.drop()
    assert cached.exists()


@pytest.mark.parametrize("name", sorted(each.name for each in FORMATS.glob("results-1*.json")))
def test_results_of_format_version_1_open(tmp_path, name):
    assert main(["report", str(FORMATS / name), "-o", str(tmp_path / "page.html")]) == 0
    assert (tmp_path / "page.html").read_text().count("<section") == 3
