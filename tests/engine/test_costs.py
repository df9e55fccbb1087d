"""What a verdict may cost in virtual time. No other test depends on the planner's path."""

from statistics import median

import pytest

from tests.hosts import Host
from tests.subjects import SUBJECTS

# The median turns of the loop and seconds: of a pass, and then of a violation.
COSTS = {
    "does_not_wait": (40, 1.5, 70, 2.5),
    "does_not_wait, cached": (40, 1.5, 70, 2.5),
    "waits": (45, 3.2, 70, 1),
    "returns_early": (35, 1.5, 70, 2.5),
    "releases_gil": (35, 2, 25, 1.5),
    "does_not_block_loop": (30, 1, 20, 1.5),
    "runs_concurrently": (35, 4.5, 45, 4.5),
    "runs_concurrently, at once": (35, 4.5, 60, 6),
    "runs_concurrently, one call": (35, 1.5, 40, 20),
    "is_prompt": (35, 1, 70, 10),
    "is_prompt, within": (35, 1, 25, 1.5),
    "is_prompt, no delay": (30, 0.1, 25, 1.5),
    "times_out": (35, 2.2, 30, 16),
    "does_not_spin": (35, 2.5, 30, 12),
    "does_not_wait, gated": (40, 0.1, 70, 2),
    "waits, gated": (40, 2.5, 70, 0.1),
    "returns_early, gated": (35, 0.1, 70, 2),
}


@pytest.mark.parametrize("name", SUBJECTS)
@pytest.mark.parametrize("faulty", [0, 1])
def test_the_median_cost(name, faulty):
    subjects = (SUBJECTS[name](Host(seed), seed, faulty, contention=0) for seed in range(9))
    checks = [each.check(replays=False).evidence for each in subjects]
    turns, seconds = COSTS[name][2 * faulty :][:2]
    assert median(each.turns for each in checks) <= turns
    assert median(each.trials[-1].elapsed_ns for each in checks) <= seconds * 1e9
