"""Trials are `(lead, delay, time left after)`, in milliseconds."""

import itertools

from calibrate._engine.limit import survey
from calibrate._engine.records import Request
from calibrate._engine.rounds import Round
from tests.engine.harness import measurement, play, round_of

WAIT, FREE, IDLE = (0, 5, 0), (0, 0, 5), (0, 0, 0)


def surveyed(trials, idle=(), window=FREE):
    """The ending, and the number of evidence trials that it took."""
    ledger, _ = round_of([window] * 3)
    ledger.enter(Request((1,), "baseline"), (measurement(0, 0, 0.01),))
    trials, idle = iter(trials), itertools.chain(idle, itertools.repeat(IDLE))

    def answer(request):
        if request.phase == "evidence":
            return measurement(*next(trials))
        return measurement(*(next(idle) if request.idle else (0, 0, 0.01)))

    found, requests = play(survey(ledger, (9,), 20), answer)
    ending = "enough" if isinstance(found, Round) else found.cause or found.verdict
    return ending, sum(request.phase == "evidence" for request in requests)


def test_two_stalls_among_the_idle_reads_do_not_hide_a_wait():
    assert surveyed(itertools.repeat(WAIT), idle=[WAIT] * 2)[0] == "violation"


def test_many_suspects_are_forgiven_while_clean_reads_keep_up():
    trials = itertools.chain(([WAIT] + [FREE] * 7) * 23, itertools.repeat(FREE))
    assert surveyed(trials) == ("enough", 23 + 20 + 8 * 23)


def test_only_one_steady_delay_is_taken_for_contention():
    def delayed(delay, late):
        return [(lead, delay, 190 - lead - delay) for lead in (0, late)]

    trials = itertools.chain(delayed(22, 90) * 3, itertools.cycle(delayed(48, 80)))
    assert surveyed(trials, window=(0, 0, 190))[0] == "size-limit"


def test_long_reads_that_never_convict_are_a_calibration_failure():
    long, free = (0, 300, 0), (0, 0, 300)
    trials = itertools.chain([free, free, free, free, free, long] * 3, itertools.repeat(free))
    assert surveyed(trials, window=free)[0] == "too-noisy"
