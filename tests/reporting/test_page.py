from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import calibrate
from calibrate._cli.main import main
from calibrate._reporting import results
from calibrate._reporting.page import document, plots
from tests.engine.harness import report_of
from tests.hosts import Host
from tests.model import Device
from tests.subjects import SUBJECTS

HOSTILE = '</h2><script>alert(1)</script><img src=x onerror="y">'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = Counter(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.tags[f"{tag}.{dict(attributes).get('class')}"] += 1

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def page_of(tmp_path):
    def make(*files):
        paths = [tmp_path / f"{number}.json" for number in range(len(files))]
        for path, checks in zip(paths, files):
            results.write(path, checks, {})
        status = main(["report", *map(str, paths), "-o", str(tmp_path / "page.html")])
        return status or Page((tmp_path / "page.html").read_text())

    return make


def test_each_check_appears_once_with_three_pictures(page_of):
    checks = [Device(**d).report().to_dict() for d in ({}, {"waits": 1}, {"launch_share": 1})]
    unstarted = calibrate.waits("gate", gated=True).report.to_dict()
    page = page_of(checks, [checks[0], unstarted], [])
    assert (page.tags["section"], page.tags["svg"]) == (4, 12)
    assert page.tags["circle"] > 40
    assert "1 violation, 1 calibration failure, 1 incomplete, 1 pass" in page.text


@pytest.mark.parametrize("name", [each for each in SUBJECTS if "gated" not in each])
def test_a_pass_lies_under_its_tolerance_and_a_violation_over_its_bar_and_controls(name):
    def heights(check, shape, key):  # an SVG's y grows downwards
        figure = ElementTree.fromstring(plots.delays(check))
        return [-float(each.get(key)) for each in figure.findall(f".//*[@class='{shape}']")]

    passed, convicted = (
        report_of(SUBJECTS[name](Host(), faulty=faulty).check()).to_dict() for faulty in (0, 1)
    )
    assert max(heights(passed, "good", "cy")) <= max(heights(passed, "tolerance", "y1"))
    (bar,) = heights(convicted, "guide", "y1")
    assert max(heights(convicted, "control", "cy")) < bar <= max(heights(convicted, "bad", "cy"))


def test_names_and_messages_stay_text(page_of):
    check = Device(waits=1).report(name=HOSTILE, device=HOSTILE).to_dict()
    check |= dict.fromkeys(("test", "summary", "stack", "profile"), HOSTILE)
    page = page_of([check | {"notes": [HOSTILE], "rank_settings": {HOSTILE: HOSTILE}}])
    assert not page.tags.keys() & {"script", "img", "link"}
    assert page.text.count(HOSTILE) == 9


@pytest.mark.parametrize("field", ["trial", "read_ns", "size"])
def test_a_malformed_check_is_named(page_of, capsys, field):
    check = Device().report().to_dict()
    for trial in check["observations"]:
        trial[field] = HOSTILE
    assert page_of([check]) == 1
    error = capsys.readouterr().err
    assert "0.json: its check 1 is malformed" in error
    assert f"observations[0].{field}" in error


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "no such file"), ("{", "not valid JSON"), ('{"format_version": 9}', "newer")],
)
def test_a_bad_file_is_named_and_the_old_page_kept(tmp_path, capsys, text, cause):
    path, page = tmp_path / "in.json", tmp_path / "page.html"
    page.write_text("old")
    if text:
        path.write_text(text)
    assert main(["report", str(path), "-o", str(page)]) == 1
    assert cause in capsys.readouterr().err
    assert page.read_text() == "old"
    assert main(["report", str(path), "-o", str(path)]) == 2


ODD_VALUES = [None, "x", -1, 0, 1.5, 10**400, True, [], [None], [999], {}, {"a": None}]


def test_any_value_under_any_key_is_drawn_or_refused_by_that_key(page_of, capsys):
    good = Device(launch_share=1).report().to_dict()
    good |= {"observations": good["observations"][-2:], "deciding": [1, 2]}
    for part in (good, good["observations"][0], good["device"]):
        for key, before in list(part.items()):
            for part[key] in ODD_VALUES:
                assert page_of([good]) != 1 or key in capsys.readouterr().err, (key, part[key])
            del part[key]
            assert page_of([good]) != 1 or key in capsys.readouterr().err, key
            part[key] = before


def test_a_name_that_is_not_unicode_is_kept(page_of):
    check = Device().report(name="\udc80").to_dict()
    assert r"pass \udc80" in page_of([check | {"size": {"\udc80": 1}}]).text


def test_a_later_releases_keys_and_values_are_drawn(page_of):
    later = Device().report().to_dict()
    later |= {"claim": "other", "verdict": HOSTILE, "size": None, "more": {"verdict": 1}}
    for trial in later["observations"]:
        trial |= {"size": None, "outcome": "other", "standing": "other", "more": 1}
    hung = Device(waits=1).report().to_dict() | {"verdict": "hung"}
    page = page_of([later, Device(waits=1).report().to_dict(), hung])
    assert (page.tags["section"], page.tags["script"]) == (3, 0)
    assert "Checks: 1 hung, 1 violation, 1 <" in page.text


@pytest.mark.parametrize(
    ("idle_reads", "standing", "suspects"),
    [(1.5, None, 0), (50, None, 1), (1.5, "slow", 1), (50, "void", 0)],
)
def test_a_read_that_the_successor_merely_ended_across_is_no_suspect(
    page_of, idle_reads, standing, suspects
):
    device = Device(read_jitter=0)
    check = device.report().to_dict()
    trial = check["observations"][check["deciding"][-1] - 1]
    trial |= {"outcome": "completed-across-read", "read_ns": idle_reads * device.read}
    trial.pop("standing", None)
    trial |= {"standing": standing} if standing else {}
    page = page_of([check])
    assert page.tags["circle.bad"] == page.tags["rect.bad"] == suspects


def copies(check, count):
    return [check | {"id": f"{check['id']}{n}", "name": f"<{n}>"} for n in range(count)]


def test_every_failure_is_drawn_and_most_passes_are_only_listed(page_of):
    passed, failed = (Device(waits=waits).report().to_dict() for waits in (0, 1))
    page = page_of(copies(passed, 300), copies(failed, 110))
    assert page.tags["section"] == 110 + 100
    assert all(f"pass <{n}>" in page.text for n in range(300))


def test_what_there_is_no_room_for_is_still_counted(page_of, monkeypatch, tmp_path):
    monkeypatch.setattr(document, "_DRAWN_BYTES", 40_000)
    monkeypatch.setattr(document, "_LISTED_BYTES", 5_000)
    page = page_of(copies(Device(waits=1).report().to_dict(), 200))
    assert (tmp_path / "page.html").stat().st_size < 50_000
    assert "200 violation" in page.text
    assert "no room for" in page.text


def test_a_rank_that_saw_the_end_of_a_check_speaks_for_it(page_of):
    ended = Device(waits=1).report().to_dict()
    assert "Checks: 1 violation." in page_of([ended | {"verdict": "incomplete"}], [ended]).text
