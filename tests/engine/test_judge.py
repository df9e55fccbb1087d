"""The judge: what a pass needs, what a violation needs, and the two error rates."""

import itertools
import math

import pytest

from calibrate._engine.judge import CONVICTING_STAKE, Tally, payoff
from tests.engine.harness import answers_of, decide, drive, ending, report_of
from tests.hosts import STALLING, Host
from tests.model import MS, US, Device
from tests.subjects import SUBJECTS, CachedReads


@pytest.mark.parametrize(("slow_reads", "clean_reads"), [(0, 20), (1, 27), (2, 31)])
def test_a_slow_read_starts_a_longer_run(slow_reads, clean_reads):
    answer, turns = answers_of(Device()), itertools.count()

    def with_waits(request):
        fields = answer(request)
        if request.phase == "evidence" and next(turns) in (3, 9)[:slow_reads]:
            left = fields["remaining_ns"]
            fields |= {"read_ns": left, "remaining_ns": 10 * US, "pending_after": False}
        return fields

    experiment = drive(with_waits)
    assert (ending(experiment), experiment.evidence.tally.needed) == ("pass", clean_reads)
    assert len(experiment.evidence.tally.run) >= clean_reads


def test_all_runs_together_let_one_fault_in_four_through_as_seldom_as_stated():
    first, *later = (0.75 ** Tally(20, attempt=n).needed for n in range(1, 10_000))
    # A later run counts only once it has a clean trial.
    assert 0.003 < first + sum(later) / 0.75 < 0.0042


@pytest.mark.parametrize("chance", [1 / 11, 0.3, 0.7])
def test_chance_wins_the_bet_no_more_often_than_stated_however_long_it_goes_on(chance):
    """Sums the chance of every path that ever reaches the stake, where every trial is held."""
    won, lost = (math.log(payoff(chance, is_control=each)) for each in (False, True))
    paths, convicted = {0: 1.0}, 0.0
    for bets in range(1, 301):
        paths = {
            subjects: paths.get(subjects, 0) * (1 - chance) + paths.get(subjects - 1, 0) * chance
            for subjects in range(bets + 1)
        }
        for subjects in list(paths):
            if subjects * won + (bets - subjects) * lost >= math.log(CONVICTING_STAKE):
                convicted += paths.pop(subjects)
    assert 0 < convicted <= 1 / CONVICTING_STAKE


@pytest.mark.parametrize("name", SUBJECTS)
def test_only_the_coin_convicts(name):
    for seed in range(3):
        evidence = SUBJECTS[name](Host(seed), seed, faulty=1).check().evidence
        bets = [each for each in evidence.trials if each.request.chance]
        stake = math.prod(
            payoff(each.request.chance, is_control=each.request.phase == "control")
            for each in bets
            if each.is_held
        )
        assert stake >= CONVICTING_STAKE
        assert {each.request.phase for each in bets} == {"evidence", "control"}
        assert len(evidence.trials) <= 110


def test_the_coin_falls_as_its_chance_says():
    checks = (decide(Device(seed, waits=1), replays=False) for seed in range(40))
    bets = [t.request for each in checks for t in each.evidence.trials if t.request.chance]
    expected = sum(each.chance for each in bets)
    assert sum(each.phase == "evidence" for each in bets) == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("host", STALLING)
@pytest.mark.parametrize("name", SUBJECTS)
def test_a_host_that_stalls_gives_no_wrong_verdict(name, host):
    for seed, (faulty, wrong) in itertools.product(range(2), [(0, "violation"), (0.25, "pass")]):
        assert ending(SUBJECTS[name](STALLING[host](seed), seed, faulty).check()) != wrong


def test_a_trial_is_judged_once():
    """A burst of stalls leaves the earlier trials as they were."""
    device = Device()

    def answer(request):
        fields = answers_of(device)(request)
        stalled = {"read_ns": 250 * MS, "pending_after": False, "remaining_ns": 10 * US}
        return fields | stalled if 20 < len(device.sizes) <= 32 else fields

    calm, burst = decide(Device()).evidence, drive(answer)
    assert ending(burst) == "pass"
    before = [[(t.request, t.standing) for t in e.trials[:20]] for e in (calm, burst.evidence)]
    assert before[0] == before[1]


def test_many_reads_in_a_window_count_as_one():
    run = CachedReads(Host(), contention=0).check().evidence.tally.run
    assert len(run) >= 20
    assert sum(each.seen.reads for each in run) > 600


def test_a_wait_on_one_read_in_four_is_caught():
    endings = [ending(decide(Device(seed, waits=0.25), replays=False)) for seed in range(20)]
    assert endings.count("violation") == 20


def test_a_wait_that_wakes_late_is_not_taken_for_a_stall_of_a_quiet_host():
    def polls_every_10_ms(device):
        def answer(request):
            fields = answers_of(device)(request)
            waited = not (request.idle or fields["pending_after"]) and fields["pending_before"]
            return fields | {"read_ns": fields["read_ns"] + 10 * MS * waited}

        return answer

    devices = (Device(seed, waits=0.25, stalls=0.002) for seed in range(10))
    assert {ending(drive(polls_every_10_ms(each))) for each in devices} == {"violation"}


def test_an_early_return_that_was_seen_is_followed_up():
    ended = [decide(Device(seed, waits=0.9), "waits", replays=False) for seed in range(40)]
    assert sum(ending(each) == "pass" and bool(each.evidence.slow) for each in ended) <= 8


@pytest.mark.parametrize("seed", range(5))
def test_a_wait_on_one_read_in_two_is_convicted_in_a_window_of_100_us(seed):
    engine = decide(Device(seed, waits=0.5, largest=80, sleeps=False))
    assert ending(engine) == "violation"
    assert "every window there is" in str(report_of(engine))


@pytest.mark.parametrize(("waits", "verdict"), [(1, "pass"), (0, "violation")])
def test_waits_from_a_large_smallest_size(waits, verdict):
    assert ending(decide(Device(waits=waits), "waits", smallest=400_000)) == verdict


@pytest.mark.parametrize(("queued", "slow_reads"), [(None, 1), (0, 1), (3 * MS, 0)])
def test_run_queue_time_excuses_a_slow_read(queued, slow_reads):
    answer, turns = answers_of(Device()), itertools.count()

    def descheduled(request):
        fields = answer(request)
        if request.phase == "evidence" and not next(turns):
            left = fields["remaining_ns"] - 3 * MS
            fields |= {"read_ns": 3010 * US, "remaining_ns": left, "queued_ns": queued}
        return fields

    assert len(drive(descheduled).evidence.slow) == slow_reads


def test_a_read_behind_a_worker_that_lost_its_core_is_excused():
    def check(is_told):
        answer, turns = answers_of(Device()), itertools.count()

        def behind_a_brief_lock(request):
            fields = answer(request) | {"queued_ns": 0}
            if request.phase == "evidence" and not next(turns) % 3:
                fields |= {"read_ns": 3 * MS + 10 * US}
                fields |= {"work_queued_ns": 3 * MS, "work_queued_share": 0.6} if is_told else {}
            return fields

        return drive(behind_a_brief_lock).evidence

    told, untold = check(is_told=True), check(is_told=False)
    assert not told.slow
    assert untold.slow


@pytest.mark.parametrize("spins", [False, True])
def test_a_wait_for_work_that_often_loses_its_core_keeps_its_share(spins):
    answer = answers_of(Device(waits=1, waits_for=0.5))

    def on_a_crowded_host(request):
        fields = answer(request)
        took = fields["read_ns"]
        if spins:  # on a core that the work waits for
            return fields | {"cpu_ns": took, "work_queued_ns": took, "work_queued_share": 0.5}
        return fields | {"work_queued_ns": 0.95 * took, "work_queued_share": 0.95}

    assert ending(drive(on_a_crowded_host)) == "violation"


@pytest.mark.parametrize(("earlier_reads", "clean_windows"), [(60, 20), (0, 27)])
def test_the_last_of_many_reads_may_lose_its_core_as_the_work_ends(earlier_reads, clean_windows):
    answer, turns = answers_of(Device()), itertools.count()

    def collides(request):
        fields = answer(request)
        if request.phase == "evidence" and next(turns) == 5:
            fields |= {"read_ns": 3 * MS, "queued_ns": 3 * MS, "reads": earlier_reads}
            fields |= {"pending_after": False, "remaining_ns": 10 * US}
        return fields

    assert drive(collides).evidence.tally.needed == clean_windows


def test_a_wait_that_keeps_yielding_its_core_to_the_work_is_convicted():
    answer = answers_of(Device(waits=1))

    def yields(request):
        fields = answer(request)
        took = fields["read_ns"] * (fields["read_ns"] > 1 * MS)
        turns = {"times_preempted": took // (4 * MS), "cpu_ns": took / 100}
        return fields | turns | {"queued_ns": 0.99 * took}

    assert ending(drive(yields)) == "violation"


@pytest.mark.parametrize(("queued", "verdict"), [(0.6, "violation"), (1, "calibration-failure")])
def test_run_queue_time_does_not_clear_a_wait_that_spins(queued, verdict):
    answer = answers_of(Device(waits=1))
    spins = drive(lambda request: (f := answer(request)) | {"queued_ns": queued * f["read_ns"]})
    assert spins.decision.verdict == verdict
