"""What a message says must be what was measured."""

import re
from statistics import median

import pytest

from calibrate._support.times import duration
from tests.engine.devices import DEVICES
from tests.engine.harness import answers_of, decide, drive, ending, report_of
from tests.hosts import STALLING, Host
from tests.model import MS, US, Device, S
from tests.subjects import SUBJECTS, LoopStall, Spawn, Stop, Timeout

FAILING = [name for name, (_, *endings) in DEVICES.items() if {*endings} - {"pass", "violation"}]
TOO_LITTLE = ("size-limit", "size-has-no-effect")


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_violations_headline_agrees_with_its_trials(name):
    report = report_of(SUBJECTS[name](Host(), faulty=1).check()).to_dict()
    deciding = [report["observations"][number - 1] for number in report["deciding"]]
    held = [each for each in deciding if each["phase"] == "evidence"]
    figures = (duration(median(each[key] for each in held)) for key in ("delay_ns", "window_ns"))
    assert re.search(rf"\b{len(held)} (reads|calls|times|runs)", report["summary"])
    assert any(figure in report["summary"] for figure in figures)
    assert all(each["delay_ns"] >= each["bar_ns"] for each in held)


@pytest.mark.parametrize("claim", ["does-not-wait", "waits"])
@pytest.mark.parametrize("name", FAILING)
def test_a_window_that_is_too_short_is_below_its_threshold(name, claim):
    decision = decide(Device(**DEVICES[name][0]), claim).decision
    if decision.cause in TOO_LITTLE and decision.unit == "ns":
        assert (decision.value < decision.threshold) != ("max_window." in decision.summary)
    elif decision.cause:
        assert decision.value > decision.threshold


def test_a_calibration_failure_tells_of_the_slow_reads_at_any_size():
    engines = [decide(Device(waits=1, overhead=5 * MS), max_trials=n) for n in range(24, 34)]
    undecided = [each for each in engines if ending(each) != "violation"]
    assert undecided
    for engine in undecided:
        assert f"{len(engine.evidence.slow)} of " in engine.decision.notes[0]
        assert "may be a real fault" in engine.decision.notes[0]


def test_slow_reads_in_a_window_too_short_to_convict_are_reported():
    decision = decide(Device(waits=1, waits_for=0.5, largest=900)).decision
    assert decision.cause == "size-limit"
    assert "reads were slow" in decision.notes[0]
    assert "A larger size would settle it" in decision.advice


def test_a_core_is_blamed_only_where_queueing_was_measured():
    def check(queued):
        answer = answers_of(Device(largest=2000))

        def stalled(request):
            fields = answer(request)
            late = 3 * MS * (request.phase == "evidence")
            fields |= {"read_ns": fields["read_ns"] + late, "remaining_ns": 400 * US}
            return fields | {"queued_ns": queued and late}

        return str(report_of(drive(stalled, largest=2000)))

    assert "for a core" not in check(queued=None)
    assert "for a core" in check(queued=True)


@pytest.mark.parametrize("host", ["independent", "periodic"])
def test_a_check_with_no_size_is_not_told_to_raise_it(host):
    checks = (LoopStall(STALLING[host](seed), seed, latency=100 * MS) for seed in range(8))
    advice = [each.check(max_trials=100, replays=False).decision.advice for each in checks]
    assert any(advice)
    assert not any("size" in each for each in filter(None, advice))


def test_a_pass_says_when_the_size_made_no_difference():
    assert "size made no difference" in str(report_of(decide(Device(**DEVICES["flat"][0]))))
    assert "size made no difference" not in str(report_of(decide(Device())))


@pytest.mark.parametrize(("late_start", "is_named"), [(4 * MS, True), (0, False)])
def test_early_returns_only_before_the_start_name_started(late_start, is_named):
    engine = decide(Device(waits=is_named, late_start=late_start), "waits")
    assert ending(engine) == "violation"
    assert ("started=" in str(report_of(engine))) == is_named


def test_the_guilty_line_is_looked_for_even_if_the_size_changed_during_the_bet():
    subject = SUBJECTS["releases_gil"](Host(), faulty=1)
    bets = []

    def speeds_up(request):
        bets.extend([request] * bool(request.chance and request.phase == "evidence"))
        return subject.answer(request._replace(size=(request.size[0] // (1 + (len(bets) > 1)),)))

    evidence = drive(speeds_up, subject.claim).evidence
    assert any(each.request.witness_ns for each in evidence.diagnoses)


@pytest.mark.parametrize("claim", ["does-not-wait", "waits"])
@pytest.mark.parametrize("name", DEVICES)
def test_a_check_in_seconds_has_no_words_of_a_devices(name, claim):
    device = Device(**DEVICES[name][0] | {"per_task": MS, "largest": 1000})
    text = str(report_of(decide(device, claim, in_seconds=True, replays=False)))
    assert not re.search(r"\b(reads?|successors?|smallest size|delay (of|was))\b", text, re.I)
    assert "threshold of 0." not in text


def test_a_control_that_sleeps_is_shown_as_a_sleep():
    rows = str(report_of(Timeout(Host(), faulty=1).check())).splitlines()
    controls = [row for row in rows if re.match(r"\d+ +control", row)]
    assert controls
    assert all(re.search(r"control \(a plain sleep of \S+ ms\) +- ", row) for row in controls)


@pytest.mark.parametrize(
    ("timeout", "is_named"),
    [({"factor": 0}, True), ({"factor": 0, "latency": S}, True), ({"factor": 2}, False)],
)
def test_a_call_that_rounds_its_timeout_is_told_of_seconds(timeout, is_named):
    report = report_of(Timeout(Host(), faulty=1, contention=0, **timeout).check())
    assert report.verdict == "violation"
    assert ("seconds=(1, 3)" in str(report)) == is_named


@pytest.mark.parametrize("keyword", ["within", "trials", "time_limit"])
def test_each_advice_at_the_time_limit_really_helps(keyword):
    def check(**limits):
        stop = Stop(Host(), faulty=0.2, cap=300 * MS, latency=200 * MS, contention=0)
        return stop.check(**{"time_limit_ns": 22 * S} | limits)

    failed = check().decision
    assert failed.cause == "time-limit"
    value = float(re.search(rf"{keyword}=([\d.]*\d)", failed.advice)[1])
    limits = {"trials": int(value)} if keyword == "trials" else {f"{keyword}_ns": value * S}
    assert ending(check(**limits)) == "pass"


@pytest.mark.parametrize("seed", range(4))
def test_the_advice_for_a_call_as_long_as_the_longest_delay_leads_to_a_pass(seed):
    def check(**limits):
        stop = Stop(Host(seed), seed, latency=7 * S, varies=800 * MS, contention=0)
        return stop.check(**limits)

    advised = re.findall(r"(max_window|time_limit)=(\d+)", check().decision.advice)
    limits = {f"{keyword}_ns": int(value) * S for keyword, value in advised}
    assert ending(check(**limits, stretch=1)) == "pass"


def test_an_ignored_timeouts_row_shows_its_whole_error_and_what_is_allowed():
    report = report_of(Timeout(Host(), faulty=1, factor=0, latency=10 * S, contention=0).check())
    assert re.search(r"evidence +1 ms +(\S+ s) +\1 +250 ms +late", str(report))
    assert "may ignore its timeout" in str(report)


@pytest.mark.parametrize(
    ("kind", "settings", "is_named"),
    [
        (Timeout, {"factor": 1, "latency": S}, True),
        (Spawn, {"latency": 190 * MS}, True),
        (Timeout, {"factor": 2, "latency": 50 * MS}, False),
        (Timeout, {"factor": 0}, False),
    ],
)
def test_a_timeout_that_is_late_mostly_by_its_fixed_cost_is_told_of_within(
    kind, settings, is_named
):
    report = report_of(kind(Host(), faulty=1, contention=0, **settings).check())
    assert (report.verdict, "pass within=" in str(report)) == ("violation", is_named)


@pytest.mark.parametrize(("latency", "is_named"), [(150 * MS, True), (0, False)])
def test_a_fixed_cost_that_makes_the_delays_long_is_named_at_the_time_limit(latency, is_named):
    timeout = Timeout(Host(), latency=latency, contention=0)
    decision = timeout.check(time_limit_ns=40 * latency or 200 * MS).decision
    assert (decision.cause, "by itself" in decision.advice) == ("time-limit", is_named)


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_violations_size_is_that_of_the_trials_that_convicted(name):
    check = SUBJECTS[name](Host(), faulty=1).check()
    assert report_of(check).size in (None, check.evidence.held[-1].request.size[0])


def test_a_pass_near_its_time_limit_says_where_the_time_went():
    near, quick = (Stop(Host(), set_up=each * MS).check() for each in (1900, 500))
    assert re.search("close to its time limit.*outside the measurement", str(report_of(near)))
    assert "time limit" not in str(report_of(quick))
