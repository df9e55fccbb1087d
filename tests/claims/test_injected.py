"""The claims that inject `trial.seconds`, and functions that run at once, in virtual time."""

import random
import re

import pytest

from calibrate._check.rules import options_for
from tests.claims.test_modelled import altered, subject
from tests.engine.harness import ending, report_of
from tests.model import MS, US, S
from tests.subjects import BoundedStop, Jobs, Map, Ping, Poll, Spawn, Stop, Timeout, Wait


def endings(kind, settings, **limits):
    checks = [subject(kind, seed, blind=seed % 2, **settings).check(**limits) for seed in range(4)]
    for each in checks:
        assert not re.search(r"\b(reads?|successor|size=)\b", str(report_of(each)), re.IGNORECASE)
    return {ending(each) for each in checks}


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ({"share": 0}, "pass"),
        ({"share": 0.05}, "pass"),
        ({"share": 0, "latency": 40 * MS}, "pass"),
        ({"share": 0, "latency": 300 * MS}, "pass"),
        ({"share": 0, "latency": 900 * MS}, "pass"),
        ({"share": 1, "cap": 200 * MS}, "pass"),
        ({"share": 1, "start": 150 * MS}, "violation"),
        ({"share": 1}, "violation"),
        ({"share": 0.2}, "violation"),
        ({"share": 1, "latency": 300 * MS}, "violation"),
        ({"share": 1, "start": 15 * MS}, "violation"),
        ({"share": 1, "faulty": 0.4}, "violation"),
    ],
    ids=str,
)
def test_is_prompt(stop, expected):
    assert endings(Stop, stop) == {expected}


@pytest.mark.parametrize("margin", [1.3, 1.5, 2, 50])
def test_is_prompt_leaves_room_for_any_margin(margin):
    assert endings(Stop, {"share": 0}, margin=margin) == {"pass"}


@pytest.mark.parametrize(
    ("stop", "within", "expected"),
    [
        ({"share": 0, "latency": 10 * MS}, 15, "pass"),
        ({"share": 0, "latency": 300 * MS}, 400, "pass"),
        ({"share": 0, "latency": 18 * MS}, 15, "violation"),
        ({"share": 0, "latency": 1500 * MS}, 15, "violation"),
        ({"share": 1}, 15, "violation"),
        ({"share": 0.2}, 15, "violation"),
        ({"share": 0}, 2000, "pass"),
        ({"share": 0}, 20_000, "size-limit"),
    ],
    ids=str,
)
def test_is_prompt_within_a_bound(stop, within, expected):
    limits = {"within_ns": within * MS, "time_limit_ns": 120_000 * MS}
    assert endings(BoundedStop, stop, **limits) == {expected}


@pytest.mark.parametrize(
    ("timeout", "expected"),
    [
        ({"factor": 1}, "pass"),
        ({"factor": 1.04}, "pass"),
        ({"factor": 1, "tick": 15.6 * MS}, "pass"),
        ({"factor": 1, "latency": 50 * MS}, "pass"),
        ({"factor": 1, "latency": 230 * MS}, "pass"),
        ({"factor": 1, "cap": 100 * MS}, "violation"),
        ({"factor": 1, "cap": 440 * MS}, "violation"),
        ({"factor": 0, "latency": 100 * MS}, "violation"),
        ({"factor": 1, "latency": 400 * MS}, "violation"),
        *(({"factor": each}, "violation") for each in (0.001, 0.5, 0.85, 1.15, 5, 1000)),
    ],
    ids=str,
)
def test_times_out(timeout, expected):
    assert endings(Timeout, timeout) == {expected}


@pytest.mark.parametrize(
    ("factor", "words"), [(0.5, "early, by a factor of (2|1.99)"), (5, "late, by a factor of 5")]
)
def test_a_timeout_is_told_its_side_and_factor(factor, words):
    assert re.search(f"{words}:", str(report_of(subject(Timeout, factor=factor).check())))


@pytest.mark.parametrize(
    ("late", "within", "expected"), [(90, 50, "violation"), (90, 120, "pass"), (400, 500, "pass")]
)
def test_within_bounds_the_lateness_of_a_timeout(late, within, expected):
    assert endings(Timeout, {"factor": 1, "latency": late * MS}, within_ns=within * MS) == {
        expected
    }


def test_a_timeout_that_is_ignored_for_ten_seconds_is_convicted_in_time():
    for seed in range(10):
        check = subject(Timeout, seed, factor=0, latency=10_000 * MS).check()
        assert ending(check) == "violation"
        assert check.evidence.trials[-1].elapsed_ns < check.limits.time_limit_ns


@pytest.mark.parametrize("is_clipped", [False, True])
@pytest.mark.parametrize("pause", [20 * MS, 100 * MS])
def test_a_timeout_that_is_polled_passes(pause, is_clipped):
    assert endings(Poll, {"faulty": 0, "pause": pause, "is_clipped": is_clipped}) == {"pass"}


@pytest.mark.parametrize("pause", [1 * MS, 10 * MS])
def test_a_back_off_that_overshoots_is_convicted(pause):
    checks = (subject(Poll, seed, pause=pause).check(replays=False) for seed in range(20))
    assert {ending(each) for each in checks} == {"violation"}


def test_a_back_off_that_is_on_time_at_the_top_does_not_pass():
    class NoisyAtFirst(Poll):
        """A large tolerance hides its lateness in the run, and leaves no rung below the top."""

        def call(self, seconds, lead, is_faulty):
            self.host.sleep(self.random.uniform(15, 50) * MS * (seconds == MS))
            return super().call(seconds, lead, is_faulty)

    keywords = {"seconds": (0.001, 0.505), "replays": False}  # its pauses add up to 511 ms
    assert "pass" not in {ending(subject(NoisyAtFirst, n).check(**keywords)) for n in range(100)}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Stop, {"cap": 60 * MS}),
        (Wait, {"cap": 60 * MS}),
        (Timeout, {"factor": 9, "extra": 60 * MS}),
    ],
)
def test_a_fixed_cost_that_the_users_limit_cannot_dwarf_is_not_convicted(kind, settings):
    checks = [subject(kind, seed, **settings).check(max_window_ns=500 * MS) for seed in range(4)]
    assert "violation" not in {ending(each) for each in checks}
    assert max(t.request.size[0] for each in checks for t in each.evidence.trials) <= 500


@pytest.mark.parametrize(
    ("wait", "expected"),
    [
        ({"share": 0}, "pass"),
        ({"share": 0.03}, "pass"),
        ({"share": 0, "latency": 20 * MS}, "pass"),
        ({"share": 1, "cap": 30 * MS}, "pass"),
        ({"share": 0, "tick": int(15.6 * MS)}, "pass"),
        ({"share": 0.3, "tick": int(15.6 * MS)}, "violation"),
        ({"share": 0.15}, "violation"),
        ({"share": 1, "start": 200 * MS}, "violation"),
        ({"share": 0.13, "start": 200 * MS}, "violation"),
        ({"share": 0.08}, "pass"),
        ({"share": 1}, "violation"),
        ({"share": 1, "tick": 10**15}, "instrument-blind"),
        ({"share": 0, "bystander": 0.5}, "host-contention"),
    ],
    ids=str,
)
def test_does_not_spin(wait, expected):
    assert endings(Wait, wait) == {expected}


def test_a_share_just_under_the_margin_does_not_lift_the_margin():
    """The spin begins late, so its share is 9% of a short call and 12% of a long one."""
    waits = (subject(Wait, seed, share=0.125, start=200 * MS) for seed in range(30))
    checks = [each.check(replays=False) for each in waits]
    longest = [max(each.evidence.subjects, key=lambda t: t.request.size) for each in checks]
    assert "pass" not in map(ending, checks)
    assert all(t.figures.tolerance_ns <= t.figures.window_ns / 10 for t in longest)


def test_a_spin_that_mostly_queues_for_a_core_is_still_one():
    def crowded(request, seen):
        spin = {"cpu_ns": seen.call_ns // 20, "queued_ns": seen.call_ns * 19 // 20}
        return {} if request.is_stand_in else spin

    limits = {"largest": 1000, "in_seconds": True}
    assert ending(altered(subject(Wait), crowded, **limits)) == "violation"


@pytest.mark.parametrize("cpu", [5 * US, 2 * MS])
def test_a_call_that_does_not_wait_neither_spins_nor_passes(cpu):
    limits = {"largest": 1000, "in_seconds": True}
    check = altered(subject(Wait), lambda *_: {"cpu_ns": cpu, "call_ns": cpu}, **limits)
    assert ending(check) == "size-has-no-effect"


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ({"count": 6, "slots": 6}, "pass"),
        ({"count": 200, "slots": 200, "each": 500 * US}, "pass"),
        ({"count": 6, "slots": 2}, "violation"),
        ({"count": 6, "slots": 5}, "violation"),
        ({"count": 6, "slots": 5, "latency": 100 * MS}, "violation"),
        ({"count": 200, "slots": 199}, "violation"),
        ({"count": 256, "slots": 1}, "violation"),
    ],
    ids=str,
)
def test_at_once(jobs, expected):
    assert endings(Jobs, jobs) == {expected}


@pytest.mark.parametrize("count", [2, 6, 20])
@pytest.mark.parametrize("spread", [0.15, 0.5, 1])
def test_lengths_that_vary_by_themselves_are_never_convicted(count, spread):
    found = endings(Jobs, {"faulty": 0, "count": count, "spread": spread})
    assert "violation" not in found
    assert found == {"pass"} or spread > 0.2


def test_functions_that_take_turns_keep_to_max_window():
    check = subject(Jobs, count=100, slots=1).check()
    assert max(each.seen.both_ns for each in check.evidence.trials) <= 1000 * MS


def test_a_fixed_cost_of_each_function_that_no_window_dwarfs_accuses_nothing():
    assert "violation" not in endings(Jobs, {"count": 200, "slots": 200, "each": 2 * MS})


def test_a_fixed_cost_that_leaves_the_size_no_room_accuses_nothing():
    assert "violation" not in endings(Jobs, {"count": 200, "slots": 200, "each": 4 * MS})


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"faulty": 0}, "pass"),
        ({"faulty": 0, "latency": 1000 * MS}, "pass"),
        ({"faulty": 0, "latency": 100 * MS, "varies": 300 * MS}, "pass"),
        ({"faulty": 0, "latency": 300 * MS, "overlaps": True}, "pass"),
        ({"slots": 5}, "violation"),
        ({"results": 256, "slots": 1}, "violation"),
        ({"slots": 5, "latency": 300 * MS}, "violation"),
        ({"slots": 5, "latency": 150 * MS, "overlaps": True}, "violation"),
    ],
    ids=str,
)
def test_one_call_that_fans_out(call, expected):
    assert endings(Map, call) == {expected}


@pytest.mark.parametrize(
    ("slots", "words"),
    [(1, "6 delays in a row: of 6 jobs, about 1 ran"), (2, "about 2 ran"), (5, "about 3 to 5 ran")],
)
def test_a_call_that_fans_out_is_told_how_many_ran_at_a_time(slots, words):
    assert words in subject(Map, slots=slots).check().decision.summary


def test_a_call_that_leaves_its_delays_running_does_not_pass():
    limits = {"largest": 1000, "in_seconds": True, "fans_out": True}
    check = altered(subject(Map), lambda *_: {"call_ns": 50 * US}, **limits)
    assert ending(check) == "size-has-no-effect"
    assert "waits for them all" in check.decision.advice


@pytest.mark.parametrize(
    ("ping", "expected"),
    [
        ({"faulty": 0}, "pass"),
        ({"faulty": 0, "latency": 12 * MS}, "pass"),
        ({"faulty": 0, "latency": 18 * MS}, "violation"),
        ({"faulty": 0.4}, "violation"),
    ],
    ids=str,
)
def test_a_bound_with_no_delay(ping, expected):
    assert endings(Ping, ping) == {expected}


@pytest.mark.parametrize("seconds", [(0.2, 1.0), (1, 3), (0.01, 0.05), (0.001, 3.0)], ids=str)
@pytest.mark.parametrize("kind", [Stop, BoundedStop, Timeout, Wait, Map, Jobs])
@pytest.mark.parametrize(("faulty", "expected"), [(0, "pass"), (1, "violation")])
def test_a_range_of_seconds_is_covered_and_never_left(kind, seconds, faulty, expected):
    check = subject(kind, faulty=faulty).check(seconds=seconds)
    requests = [each.request for each in check.evidence.trials]
    doses = [check.limits.injected_ns(each.size) / S for each in requests]
    assert ending(check) == expected
    assert seconds[0] <= min(doses) <= max(doses) <= seconds[1]
    assert faulty or report_of(check).size == 1000 * seconds[1]
    if seconds[0] > 0.001:
        assert all(r.lead_ns < d * S / 2 for r, d in zip(requests, doses) if not r.is_stand_in)


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(Stop, {"share": 0.22}), (Wait, {"share": 0.15}), (Timeout, {"factor": 1.15})],
)
def test_a_fault_does_not_hide_in_the_cost_of_a_long_least_delay(kind, fault):
    assert endings(kind, fault, seconds=(1, 3)) == {"violation"}


@pytest.mark.parametrize(
    ("kind", "fault"), [(Stop, {"share": 0.3}), (Wait, {"share": 0.3}), (Map, {})]
)
def test_a_range_too_narrow_to_tell_a_fixed_cost_is_no_pass(kind, fault):
    assert endings(kind, fault, seconds=(1, 1)) == {"size-limit"}
    assert endings(kind, {"faulty": 0}, seconds=(1, 1)) == {"pass"}


@pytest.mark.parametrize(
    "limits",
    [{"seconds": each} for each in ((0.2, 1.0), (0.59, 0.7), (0.01, 0.25))]
    + [{"max_window_ns": each * MS} for each in (300, 400, 600, 1000)],
    ids=str,
)
def test_a_poll_that_the_range_cannot_dwarf_is_not_convicted(limits):
    polls = (subject(Poll, seed, faulty=0, pause=100 * MS, is_clipped=True) for seed in range(12))
    assert "violation" not in {ending(each.check(replays=False, **limits)) for each in polls}


@pytest.mark.parametrize("kind", [Stop, Timeout, Wait, Map])
def test_an_uneven_set_up_does_not_shorten_the_range(kind):
    for seed in range(6):
        report = report_of(subject(kind, seed, faulty=0, set_up=1200 * MS).check(replays=False))
        assert (report.verdict, report.size >= 500) == ("pass", True)


@pytest.mark.parametrize(
    ("kind", "cost"),
    [
        (Stop, {"latency": 100 * MS, "varies": 300 * MS}),
        (Timeout, {"latency": 10 * MS, "varies": 200 * MS}),
        (Wait, {"latency": 200 * MS}),
        (Spawn, {"latency": 90 * MS}),
        (Spawn, {"latency": 130 * MS, "pause": 50 * MS}),
        (Spawn, {"latency": 110 * MS, "crowding": 2}),
        (Poll, {"pause": 200 * MS, "is_clipped": True}),
    ],
)
def test_costly_code_passes_in_time(kind, cost):
    checks = (subject(kind, seed, faulty=0, **cost).check(replays=False) for seed in range(20))
    assert {ending(each) for each in checks} == {"pass"}


def test_a_long_bound_leaves_time_for_a_cost_that_needs_it():
    child = {"faulty": 0, "latency": 250 * MS, "crowding": 2}
    assert endings(Spawn, child, within_ns=S) == {"pass"}
    assert endings(Spawn, child, within_ns=S, time_limit_ns=60 * S) == {"time-limit"}


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [({"within": 0.1}, 60), ({"within": 30}, 200), ({"within": 1, "time_limit": 5}, 5)],
    ids=str,
)
def test_a_bound_lifts_only_the_default_time_limit_and_not_without_end(keywords, expected):
    assert options_for("times-out", keywords).time_limit == expected


@pytest.mark.parametrize("fault", [{"factor": 1.5}, {"factor": 0.5}, {"extra": 400 * MS}], ids=str)
def test_a_childs_wait_for_a_core_hides_no_fault(fault):
    assert endings(Spawn, {"latency": 110 * MS, "crowding": 2} | fault) == {"violation"}


@pytest.mark.parametrize(("cpu", "is_convicted"), [(10 * MS, False), (30 * MS, True)])
def test_a_bound_is_not_broken_by_a_servers_wait_for_a_core(cpu, is_convicted):
    def crowded(request, seen):
        server = {"call_ns": 3 * cpu, "servers_cpu_ns": cpu, "crowding": 2}
        return {} if request.is_stand_in else server

    limits = {"within_ns": 15 * MS, "sized": False, "largest": 1}
    check = altered(subject(Ping, faulty=0), crowded, **limits)
    assert ending(check) == ("violation" if is_convicted else "host-contention")


def test_a_neighbour_that_seems_to_be_a_server_hides_no_late_timeout():
    def beside_neighbours(request, seen):
        guess = {"servers_cpu_ns": 100 * MS, "crowding": 10}
        return {} if request.is_stand_in else guess

    late = subject(Timeout, faulty=1, factor=1.3, latency=30 * MS)
    assert ending(altered(late, beside_neighbours)) != "pass"


@pytest.mark.parametrize("queue", ["queued_ns", "others_queued_ns"])
@pytest.mark.parametrize(("kind", "fault"), [(Timeout, {"factor": 1.3}), (Stop, {"share": 0.25})])
@pytest.mark.parametrize(("faulty", "expected"), [(0, "pass"), (1, "violation")])
def test_what_queues_throughout_a_call_does_not_excuse_it(kind, fault, queue, faulty, expected):
    def busy(request, seen):
        return {"cpu_ns": seen.call_ns // 3, queue: seen.call_ns * 2 // 3}

    limits = {"largest": 1000, "in_seconds": True, "stretch": 8}
    assert ending(altered(subject(kind, faulty=faulty, **fault), busy, **limits)) == expected


@pytest.mark.parametrize("poll", [{"pause": MS}, {"pause": 100 * MS, "jitter": 0.5}], ids=str)
def test_a_call_that_polls_for_its_results_is_not_said_to_take_turns(poll):
    checks = [subject(Map, seed, faulty=0, **poll).check(replays=False) for seed in range(20)]
    assert "violation" not in map(ending, checks)
    assert all("back-off" in str(report_of(each)) for each in checks if ending(each) != "pass")


@pytest.mark.parametrize(("faulty", "expected"), [(0, "pass"), (1, "violation")])
def test_a_call_in_which_a_hypervisor_had_the_core_tells_nothing(faulty, expected):
    chance = random.Random(0)

    def stolen(request, seen):
        theft = {"call_ns": seen.call_ns + 100 * MS, "stolen_ns": 90 * MS}
        return theft if chance.random() < 0.2 else {}

    check = altered(subject(Timeout, faulty=faulty), stolen, largest=1000, in_seconds=True)
    assert (ending(check), bool(check.evidence.slow)) == (expected, bool(faulty))
