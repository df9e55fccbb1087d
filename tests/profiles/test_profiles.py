import json
import os
import socket
from contextlib import suppress
from dataclasses import replace

import jsonschema
import pytest

from calibrate._check.surroundings import Surroundings
from calibrate._profiles import format
from tests.conftest import ROOT
from tests.model import MS, Device, S
from tests.suites import needs_posix

pytestmark = pytest.mark.filterwarnings("error")

SCHEMA = json.loads((ROOT / "profiles" / "schema.json").read_text())


def cached(model=None, **keywords):
    return (model or Device()).report(**{"cache": True} | keywords)


@pytest.fixture
def profile(cache):
    assert cached().profile == "miss"
    (path,) = cache.glob("*/*")
    return path


def rewrite(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("seed", range(1, 9))
def test_a_hit_shortens_the_check(profile, seed):
    warm, cold = cached(Device(seed)), cached(Device(seed), cache=False)
    assert (warm.verdict, warm.profile) == ("pass", "hit")
    assert len(warm.observations) < len(cold.observations)


def test_a_slower_runs_profile_does_not_cost_the_time_limit():
    assert cached(Device(contention=40 * MS)).verdict == "pass"
    for seed in range(3):
        device = Device(seed)
        assert cached(device, time_limit=2).verdict == "pass"


@pytest.mark.parametrize(("from_size", "verdict"), [(400_000, "violation"), (2_000_000, "pass")])
def test_a_wait_above_some_size_gets_the_same_verdict_cold_and_warm(from_size, verdict):
    class Sometimes(Device):
        def answer(self, size, *arguments):
            self.waits = size >= from_size
            return super().answer(size, *arguments)

    assert cached(Sometimes(), cache=False).verdict == verdict
    for earlier in (Device(contention=10 * MS), Device(waits=1), Device(per_task=10)):
        cached(earlier)
        assert cached(Sometimes()).verdict == verdict


def test_a_profile_that_led_to_a_calibration_failure_is_dropped(profile):
    assert cached(Device(launch_share=1)).cause == "launch-blocks"
    assert not profile.exists()


@pytest.mark.parametrize("limit", [{"max_trials": 28}, {"time_limit": 0.05}])
def test_a_profile_survives_a_check_that_ran_out(profile, limit):
    before = profile.read_bytes()
    assert cached(**limit).verdict == "calibration-failure"
    assert profile.read_bytes() == before


class InABand(Device):
    band = (0, 1 << 24)

    def answer(self, size, *arguments):
        self.waits = self.band[0] <= size <= self.band[1]
        return super().answer(size, *arguments)


@pytest.mark.parametrize("seed", range(5))
def test_a_fault_that_was_found_is_looked_for_until_it_is_mended(cache, seed):
    found, narrow = cached(InABand(seed)).size, InABand(seed + 1)
    narrow.band = (found, found)
    assert cached(narrow, cache=False).verdict == "pass"
    assert [cached(narrow).verdict, cached(narrow).size] == ["violation", found]
    (path,) = cache.glob("*/*")
    jsonschema.validate(json.loads(path.read_text()), SCHEMA)

    mended = cached(Device(seed))
    assert mended.verdict == "pass"
    assert mended.to_dict()["rungs"][0]["window_ns"] < 20 * MS
    assert format.read(path).calibration.fault is None


def test_a_fault_is_looked_for_at_its_lead():
    cold = cached(Device(waits=1, waits_from=0.5))
    warm = cached(Device(1, waits=1, waits_from=0.5))
    first = next(each for each in warm.observations if each.phase == "evidence")
    assert (first.size, first.outcome) == (cold.size, "completed-across-read")


def test_measuring_a_profile_again_keeps_its_fault(cache, monkeypatch):
    found = cached(Device(waits=1)).size
    measuring = replace(Surroundings.from_environment(), calibrate_only=True)
    monkeypatch.setattr(Surroundings, "from_environment", lambda: measuring)
    with suppress(pytest.skip.Exception):
        cached(Device(read=3 * MS))
    (path,) = cache.glob("*/*")
    assert format.read(path).calibration.fault.size == (found,)


@pytest.mark.parametrize("device", [{"per_task": 2 * MS}, {"power": 3}, {"per_task": 1}])
@pytest.mark.parametrize("trials", [1, 2, 20])
def test_the_way_back_to_a_fault_is_safe_on_work_that_has_changed(device, trials):
    cached(Device(waits=1))
    changed = Device(**device)
    assert cached(changed, trials=trials).verdict == "pass"
    assert changed.longest < 1.1 * S


def test_a_profile_saves_trials_on_a_host_that_delays_every_read():
    def trials(seed):
        return len(
            cached(Device(seed, contention=5 * MS, stalls=0.05, jitter=0.3), name=name).observations
        )

    cold = warm = 0
    for seed in range(20):
        name = f"host {seed}"
        cold += trials(seed)
        warm += trials(seed + 100)
    assert warm < 0.9 * cold


@pytest.mark.parametrize("change", [{"per_task": 2 * MS}, {"per_task": 20}, {"read": 3 * MS}])
def test_a_stale_profile_is_measured_again(profile, change):
    device = Device(**change)
    report = cached(device)
    assert (report.verdict, report.profile) == ("pass", "stale")
    assert device.longest < 1 * S
    assert cached(Device(1, **change)).profile == "hit"


@pytest.mark.parametrize("size", [1, 1 << 24])
@pytest.mark.parametrize("time", [0, 1, 1e17])
@pytest.mark.parametrize(("waits", "verdict"), [(0, "pass"), (1, "violation")])
def test_no_profile_changes_a_verdict(profile, size, time, waits, verdict):
    figures = {"size": [size], "window_ns": time, "read_latency_ns": time}
    rewrite(profile, lambda document: document["calibration"].update(figures))
    device = Device(waits=waits)
    assert cached(device).verdict == verdict
    assert device.longest < 1.1 * S


@pytest.mark.parametrize("keywords", [{"name": "other"}, {"size": (1, 9999)}, {"device": "card 2"}])
def test_another_check_or_device_has_another_profile(profile, keywords):
    assert cached(**keywords).profile == "miss"
    assert cached().profile == "hit"


def test_only_allowed_variables_are_part_of_the_identity(profile, cache, monkeypatch):
    monkeypatch.setenv("NCCL_SECRET_KEY", "hunter2")
    assert cached().profile == "hit"
    monkeypatch.setenv("NCCL_ALGO", "Ring")
    assert cached().profile == "miss"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert cached().profile == "miss"
    text = "".join(path.read_text() for path in cache.glob("*/*"))
    assert "hunter2" not in text
    assert f'"{socket.gethostname()}"' not in text


def test_the_whole_identity_is_compared(profile):
    rewrite(profile, lambda document: document["device"]["host"].update(cores=9999))
    assert cached().profile == "miss"


def test_cache_false_reads_and_writes_nothing(profile):
    profile.write_text("broken")
    assert cached(cache=False).profile == "off"
    assert profile.read_text() == "broken"


def test_committed_profiles_are_read_beneath_the_cache_and_never_written(profile, cache, tmp_path):
    before = profile.read_bytes()
    assert cached(cache=tmp_path, profiles=cache).profile == "hit"
    assert cached(Device(per_task=20), cache=tmp_path, profiles=cache).profile == "stale"
    assert cached(Device(per_task=20), cache=tmp_path, profiles=cache).profile == "hit"
    assert profile.read_bytes() == before


def _directory(path):
    path.unlink()
    path.mkdir()


def _pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_text(path.read_text()[:90]), "not valid JSON"),
        (lambda path: path.write_bytes(b"\xff\x00\x80"), "not valid JSON"),
        (lambda path: path.write_text("[" * 100_000), "not valid JSON"),
        (lambda path: path.write_text("[]"), "not a calibrate-profile"),
        (lambda path: os.truncate(path, 1 << 30), "too large"),
        (_directory, "not a regular file"),
        pytest.param(_pipe, "not a regular file", marks=needs_posix),
        (lambda path: rewrite(path, lambda d: d.pop("device")), "missing.*device"),
        (lambda path: rewrite(path, lambda d: d["calibration"].update(size=[0])), "outside"),
        (lambda path: rewrite(path, lambda d: d["calibration"].update(window_ns=-1)), "window_ns"),
        (
            lambda path: rewrite(path, lambda d: d["calibration"].update(window_ns=1e999)),
            "window_ns",
        ),
    ],
)
def test_a_bad_profile_costs_one_warning(profile, spoil, cause):
    spoil(profile)
    with pytest.warns(UserWarning, match=cause) as caught:
        report = cached()
    assert (report.verdict, report.profile) == ("pass", "miss")
    assert [str(profile) in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize("refresh", ["", "1"])
def test_a_newer_versions_file_is_left_intact(profile, monkeypatch, refresh):
    monkeypatch.setenv("CALIBRATE_REFRESH", refresh)
    profile.write_text('{"format_version": 2}')
    with pytest.warns(UserWarning, match="newer") as caught:
        assert cached().verdict == "pass"
    assert len(caught) == 1
    assert profile.read_text() == '{"format_version": 2}'


def test_a_byte_order_mark_and_crlf_change_nothing(profile):
    profile.write_bytes(b"\xef\xbb\xbf" + profile.read_bytes().replace(b"\n", b"\r\n"))
    assert cached().profile == "hit"


def test_a_cache_that_cannot_be_written_costs_one_warning(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="cannot write.*file") as caught:
        assert cached(cache=tmp_path / "file").verdict == "pass"
    assert len(caught) == 1


def test_a_user_without_a_home_gets_one_warning(monkeypatch):
    def homeless(*arguments, **keywords):
        raise RuntimeError("no home")

    monkeypatch.delenv("CALIBRATE_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_path", homeless)
    with pytest.warns(UserWarning, match="CALIBRATE_CACHE"):
        assert cached().verdict == "pass"


def test_an_interrupted_writer_leaves_the_old_file(profile, monkeypatch):
    def interrupted(descriptor):
        raise KeyboardInterrupt

    before = profile.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cached(Device(per_task=20))
    assert list(profile.parent.iterdir()) == [profile]
    assert profile.read_bytes() == before


@pytest.mark.parametrize(
    "name", ["../../up", "/etc/x", "a\0b\x1b", "x" * 5000, "\udc80é", "", "CON"]
)
def test_no_name_reaches_outside_the_folder(tmp_path, name):
    cached(name=name, device=name, cache=tmp_path / "a" / "b")
    (path,) = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert path.parent.parent == tmp_path / "a" / "b"
    assert cached(name=name, device=name, cache=tmp_path / "a" / "b").profile == "hit"


def test_written_and_committed_profiles_follow_the_schema(profile):
    committed = list((ROOT / "profiles").glob("*/*.json"))
    assert committed
    for path in [profile, *committed]:
        jsonschema.validate(json.loads(path.read_text()), SCHEMA)
        assert format.read(path).document() == json.loads(path.read_text())
