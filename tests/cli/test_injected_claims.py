"""The claims that inject a delay, through the plugin and every command."""

import json
import re
from pathlib import Path

from calibrate._cli.main import main
from tests.suites import write

SUITE = """
import time
from functools import partial

def test_is_prompt(overlap):
    for trial in overlap.is_prompt(within=0.05):
        trial.call(str, trial.seconds)

def test_times_out(overlap):
    for trial in overlap.times_out():
        trial.call(time.sleep, trial.seconds)

def test_does_not_spin(overlap):
    for trial in overlap.does_not_spin():
        trial.call(time.sleep, trial.seconds)

def test_at_once(overlap):
    for trial in overlap.runs_concurrently():
        trial.at_once(*[partial(time.sleep, trial.seconds)] * 3)
"""
BROKEN = """
def test_broken(overlap):
    for trial in overlap.is_prompt():
        trial.call(time.sleep, trial.seconds)
"""


def checks():
    return json.loads(Path("results.json").read_text(encoding="utf-8"))["checks"]


def test_calibrate_only_leaves_profiles_that_a_run_finds_and_its_page_draws(project):
    write(project, SUITE, BROKEN)
    project.runpytest_subprocess("--calibrate-only", "--calibrate-json=results.json")
    assert [each["verdict"] for each in checks()] == ["calibrated"] * 5

    run = project.runpytest_subprocess("--calibrate-json=results.json")
    assert [each["verdict"] for each in checks()] == [*["pass"] * 4, "violation"]
    assert {each["profile"] for each in checks()} <= {"hit", "stale"}
    run.stdout.re_match_lines([r"pass +\d+ ms .*test_times_out", r"violation +\d+ ms "])

    assert main(["report", "results.json", "-o", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("milliseconds injected") == 5
    assert not re.search(r"\b(reads?|successor)\b", page + run.stdout.str())


def test_warm_and_soak(project, cache, capsys):
    write(project, SUITE)
    assert main(["warm", "--devices=0"]) == 0
    assert len(list(cache.rglob("*.json"))) == 4
    assert main(["soak", "-n1"]) == 0
    assert not re.search(r"\b(reads?|successor)\b", capsys.readouterr().out)
