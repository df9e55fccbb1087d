"""Runs the README's first example as it is printed, and then with its bug mended."""

import re
from pathlib import Path

import pytest

import calibrate

TEXT = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
SOURCE = re.search(r"^```python\n(.*?)^```", TEXT, re.M | re.S)[1]


def run(source, overlap):
    exec(source, names := {"__name__": "readme"})
    names["test_after"](overlap)


def test_its_bug_is_convicted(overlap):
    with pytest.raises(calibrate.OrderingViolation, match="The call ends late"):
        run(SOURCE, overlap)


def test_it_passes_once_mended(overlap):
    mended = "time.sleep(max(0, min(pause, deadline - time.monotonic())))"
    run(SOURCE.replace("time.sleep(pause)", mended), overlap)
