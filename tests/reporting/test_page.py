from collections import Counter
from html.parser import HTMLParser

import pytest

import calibrate
from calibrate._cli.main import main
from calibrate._reporting import results
from tests.model import Device

HOSTILE = '</h2><script>alert(1)</script><img src=x onerror="y">'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = Counter(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def page_of(tmp_path):
    def make(*files):
        paths = [tmp_path / f"{number}.json" for number in range(len(files))]
        for path, checks in zip(paths, files, strict=True):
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
    assert "0.json: its check 1 is malformed" in capsys.readouterr().err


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
