"""A pass holds over the whole range, and the judge's side decides where that ends."""

import itertools
import random
from dataclasses import replace

import pytest

from calibrate._engine import ladder, plan, sizing
from tests.engine.harness import answers_of, decide, drive, ending, report_of, timed_by_us
from tests.hosts import Host, Independent, Periodic
from tests.model import KNOBS, MS, US, Device, S
from tests.subjects import SUBJECTS, Activities, CachedReads, Call, Heartbeat, SingleRead

WITH_A_DOSE = [
    name for name in SUBJECTS if name not in ("does_not_block_loop", "is_prompt, no delay")
]


def check(name, seed, faulty, **settings):
    return SUBJECTS[name](Host(seed), seed, faulty, **settings).check(replays=False)


@pytest.mark.parametrize("from_dose", [30 * MS, 150 * MS, 450 * MS])
@pytest.mark.parametrize("name", WITH_A_DOSE)
def test_a_fault_that_begins_at_some_dose_is_convicted(name, from_dose):
    checks = (check(name, seed, 1, from_dose=from_dose) for seed in range(3))
    # At the top, a bet on activities is so slow that it may run out of time.
    slow = {"time-limit"} if "concurrently" in name and from_dose > 400 * MS else set()
    assert {ending(each) for each in checks} - slow <= {"violation"}


@pytest.mark.parametrize("name", WITH_A_DOSE)
def test_a_pass_has_rungs_up_to_half_of_max_window_and_says_so(name):
    report = report_of(check(name, 0, 0, contention=0))
    rungs = report.to_dict()["rungs"]
    windows = [each["window_ns"] for each in rungs]
    assert windows[0] < 70 * MS
    assert 480 * MS < windows[-1] < 1 * S
    assert all(upper < 8 * lower for lower, upper in zip(windows, windows[1:]))
    assert sum(each["trials"] for each in rungs) >= 20
    assert f"{rungs[0]['trials']} at " in str(report)


def test_a_fault_in_the_middle_of_the_range_is_found():
    class Middling(Device):
        def answer(self, size, *arguments):
            self.waits = 60_000 < size < 400_000
            return super().answer(size, *arguments)

    assert "pass" not in {ending(decide(Middling(seed))) for seed in range(10)}


def test_a_narrow_range_is_covered_to_its_largest_size():
    report = Device(largest=3000).report()
    assert (report.verdict, report.size) == ("pass", 3000)
    assert "sizes up to 3000." in str(report)
    assert "not tried" not in str(report)


def test_a_pass_says_that_max_window_ended_the_range():
    report = Device().report(max_window=0.1)
    assert 45_000 < report.size < 100_000
    assert "Larger sizes were not tried" in str(report)


def test_one_rank_that_waits_for_large_work_is_found():
    ranks = [Device(1), Device(2)]

    def answer(request):
        ranks[1].waits = request.size[0] > 300_000
        return [answers_of(rank)(request) for rank in ranks]

    engine = drive(answer)
    assert (ending(engine), engine.evidence.held[0].held_ranks) == ("violation", (1,))


def test_several_knobs_are_climbed_to_a_long_window():
    class Spills(Device):
        def answer(self, size, *arguments):
            self.waits = size["tasks"] * size["work"] * 100 > 400 * MS
            return super().answer(size, *arguments)

    device = Spills(shape=lambda tasks, work: (0, tasks * work * 100))
    assert device.report(size=KNOBS).verdict == "violation"
    assert device.longest < 1.1 * S


@pytest.mark.parametrize("kind", [SingleRead, Call, Heartbeat, Activities])
@pytest.mark.parametrize("faulty", [0, 1])
def test_a_range_that_cannot_be_climbed_is_no_pass(kind, faulty):
    ended = kind(Host(), faulty=faulty, latency=600 * MS).check()
    assert ending(ended) in ("size-limit", "violation")[: 1 + faulty]


def test_a_longer_max_window_leaves_room_behind_a_latency():
    assert "raise max_window" in decide(Device(waits=1, late_start=600 * MS)).decision.advice
    assert ending(decide(Device(waits=1, late_start=600 * MS), max_window_ns=2 * S)) == "violation"


@pytest.mark.parametrize("per_task", [150 * MS, 300 * MS, 450 * MS])
@pytest.mark.parametrize(("waits", "verdict"), [(0, "pass"), (1, "violation")])
def test_coarse_units_are_climbed_as_far_as_they_fit(per_task, waits, verdict):
    device = Device(per_task=per_task, waits=waits, jitter=0.01)
    assert ending(decide(device)) == verdict
    assert device.longest < 1 * S


@pytest.mark.parametrize("stalled", [(5,), (4, 6), (3, 4, 5), (6, 7)], ids=str)
@pytest.mark.parametrize("start", [250 * MS, 400 * MS])
def test_stalls_are_not_taken_for_the_top(start, stalled):
    device = Device(waits=1, late_start=start, jitter=0.001)
    launches = itertools.count(1)

    def answer(request):
        fields = answers_of(device)(request)
        if not request.idle and ((launch := next(launches)) in stalled or launch % 6 == 0):
            fields["remaining_ns"] += round(240 * MS)
        return fields

    assert ending(drive(answer)) != "pass"


@pytest.mark.parametrize("host", [Independent, Periodic])
@pytest.mark.parametrize("kind", [SingleRead, CachedReads, Call])
def test_a_fault_behind_a_latency_does_not_pass_on_a_host_that_stalls(kind, host):
    def verdict(seed):
        stalling = host(seed)
        stalling.stall = 250 * MS
        return kind(stalling, seed, faulty=1, latency=380 * MS).check().decision.verdict

    verdicts = [verdict(seed) for seed in range(15)]
    assert "pass" not in verdicts
    assert verdicts.count("violation") >= 10


def test_a_compilation_at_each_new_size_is_not_taken_for_the_top():
    device, compiled = Device(), set()

    def answer(request):
        device.waits = request.size[0] > 300_000
        fields = answers_of(device)(request)
        fields["launch_ns"] += round(600 * MS) * (request.size not in compiled)
        compiled.add(request.size)
        return fields

    assert ending(drive(answer)) == "violation"


def test_a_mistimed_rung_is_timed_again_where_the_read_hides_the_end_of_its_work():
    def long_trials(seed):
        device = Device(seed, waits=1, per_task=2.5 * US, jitter=0.5)
        engine = drive(lambda request: timed_by_us(device, request), "waits", replays=False)
        assert ending(engine) == "pass"
        return sum(each.request.window_ns > 250 * MS for each in engine.evidence.subjects)

    assert max(map(long_trials, range(150))) <= 15


@pytest.mark.parametrize("stalled", [1, 2, 3])
def test_one_stall_does_not_fix_what_a_slow_read_costs_by_itself(stalled):
    device, idle_reads = Device(waits=1, read_per_task=660, read_jitter=0.01), itertools.count(1)

    def answer(request):
        fields = timed_by_us(device, request)
        if request.idle and request.size[0] > 100_000 and next(idle_reads) == stalled:
            fields["read_ns"] *= 2
        return fields

    assert ending(drive(answer, "waits")) == "pass"


def aims_at_2_ms(monkeypatch):
    def size_for(evidence, bounds, trend, wanted_ns, aim_ns, profile, real=sizing.size_for):
        return real(evidence, bounds, trend, min(wanted_ns, 2 * MS), min(aim_ns, 2 * MS), profile)

    monkeypatch.setattr(sizing, "size_for", size_for)


def never_grows(monkeypatch):
    monkeypatch.setattr(sizing, "size_for", lambda evidence, *_: evidence.limits.smallest)


def picks_at_random(monkeypatch):
    chance = random.Random(0)

    def size_for(evidence, *_):
        return (round((600 * MS / (MS if evidence.limits.in_seconds else US)) ** chance.random()),)

    monkeypatch.setattr(sizing, "size_for", size_for)


def skips_the_rungs(monkeypatch):
    monkeypatch.setattr(plan._Planner, "rung", lambda self: None)


def bets_on_any_delay(monkeypatch):
    monkeypatch.setattr(plan.betting, "_bar", lambda *_, **__: 1)


BAD_PLANNERS = [aims_at_2_ms, never_grows, picks_at_random, skips_the_rungs, bets_on_any_delay]


@pytest.mark.parametrize("spoil", BAD_PLANNERS)
@pytest.mark.parametrize("name", [name for name in WITH_A_DOSE if "gated" not in name])
def test_a_bad_planner_costs_no_verdict(monkeypatch, spoil, name):
    spoil(monkeypatch)
    assert ending(check(name, 0, 0, contention=2 * MS)) != "violation"
    assert ending(check(name, 1, 1, from_dose=300 * MS)) != "pass"


@pytest.mark.parametrize("spoil", BAD_PLANNERS)
def test_a_bad_planner_neither_lowers_the_bar_nor_passes_on_overhead(monkeypatch, spoil):
    spoil(monkeypatch)
    assert ending(decide(Device(contention=6 * MS))) != "violation"
    assert ending(decide(Device(waits=1, late_start=4 * MS))) != "pass"


def test_a_slow_rung_must_be_clean_again_and_again():
    device, long_reads = Device(), itertools.count()

    def answer(request):
        is_long = request.size[0] > 400_000 and not request.idle
        device.waits = is_long and not next(long_reads)
        return answers_of(device)(request)

    engine = drive(answer)
    top = ladder.rungs(engine.evidence)[-1].request.size
    assert ending(engine) == "pass"
    assert sum(each.request.size == top for each in engine.evidence.tally.run) >= 3


@pytest.mark.parametrize("name", ["waits", "times_out", "does_not_spin", "runs_concurrently"])
def test_one_stall_at_the_top_does_not_hide_a_fault(name):
    model = SUBJECTS[name](Host(), faulty=1, from_dose=400 * MS, factor=0.5)
    unspoilt, stalls = model.answer, [True]

    def answer(request):
        seen = unspoilt(request)
        if not (request.at_top and request.phase == "evidence" and stalls and stalls.pop()):
            return seen
        window = request.window_ns
        if name == "waits":
            return replace(seen, read_ns=window, remaining_ns=0, pending_after=False)
        if name == "runs_concurrently":
            return replace(seen, first_ns=seen.both_ns)
        return replace(seen, call_ns=window, cpu_ns=0)

    model.answer = answer
    assert ending(model.check()) != "pass"
    assert not stalls
