"""One measurement at a time. An idle read takes 10, at most 20; a drain 5; the overhead is 60."""

import pytest

from calibrate._engine.claims import Yardstick, judge_for
from calibrate._engine.records import Measurement, Plan


def judged(claim, lead, read, left, before=True, after=True, margin=10, gate=None):
    seen = Measurement(read, before, after, left + 5, lead, gate_forced=gate or "")
    judge = judge_for(Plan(claim, (1,), (9,), gated=gate is not None))
    standing, outcome = judge(seen, Yardstick(margin, 10, 20, 5, 60))
    return f"{standing.name.lower()} {outcome}"


@pytest.mark.parametrize(
    ("trial", "flags", "expected"),
    [
        ((0, 100, 900), {}, "clean clean"),
        ((0, 101, 900), {}, "suspect slow"),
        ((0, 100, 900), {"margin": 20}, "suspect slow"),
        ((0, 200, 800), {"margin": 2}, "suspect slow"),
        ((0, 20, 20), {}, "clean clean"),
        ((0, 21, 30), {}, "suspect slow"),
        ((0, 20, 19), {}, "void no-time-to-spare"),
        ((940, 10, 50), {}, "clean clean"),
        ((950, 10, 40), {}, "void no-time-to-spare"),
        ((900, 20, 900), {"after": False}, "void completed-across-read"),
        ((900, 21, 900), {"after": False}, "suspect completed-across-read"),
        ((0, 500, 0), {"before": False, "after": False}, "void no-overlap"),
    ],
)
def test_does_not_wait(trial, flags, expected):
    assert judged("does-not-wait", *trial, **flags) == expected


@pytest.mark.parametrize(
    ("trial", "flags", "expected"),
    [
        ((0, 1000, 900), {"after": False}, "clean clean"),
        ((0, 880, 120), {}, "clean clean"),  # a late flag
        ((0, 870, 130), {}, "suspect returned-early"),
        ((0, 9000, 1000), {}, "clean clean"),  # one part in ten
        ((0, 8900, 1100), {}, "suspect returned-early"),
        ((0, 150, 50), {}, "clean clean"),
        ((0, 140, 60), {}, "suspect returned-early"),  # an overhead, but much of this window
        ((1000, 90, 0), {"after": False}, "void nothing-to-wait-for"),
        ((0, 500, 0), {"before": False, "after": False}, "void no-overlap"),
    ],
)
def test_waits(trial, flags, expected):
    assert judged("waits", *trial, **flags) == expected


@pytest.mark.parametrize(
    ("gate", "before", "after", "does_not_wait", "waits"),
    [
        ("", True, True, "clean clean", "suspect returned-early"),
        ("during-read", True, False, "suspect returned-on-release", "clean clean"),
        ("during-read", False, False, "void gate-leaked", "void gate-leaked"),
        ("before-read", True, True, "void launch-blocked", "void launch-blocked"),
        ("", True, False, "void gate-leaked", "void gate-leaked"),
        ("", False, True, "void gate-leaked", "void gate-leaked"),
    ],
)
def test_gated(gate, before, after, does_not_wait, waits):
    found = [judged(c, 0, 10, 50, before, after, gate=gate) for c in ("does-not-wait", "waits")]
    assert found == [does_not_wait, waits]


def test_a_window_ends_no_later_than_it_was_seen_to():
    yardstick = Yardstick(10, 10, 20, 5, 60)
    flags = ((True, True), (True, False), (False, False))
    assert [yardstick.window(Measurement(50, *f, 205, 100)) for f in flags] == [350, 140, 100]
