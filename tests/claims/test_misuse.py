import asyncio
import inspect
import typing
from concurrent.futures import Future

import pytest

import calibrate
from calibrate.successors import on_thread

SIZE = (1, 8)
CLAIMS = [name for name in calibrate.__all__ if inspect.isfunction(getattr(calibrate, name))]
MEASUREMENTS = {
    "during": lambda trial: trial.during(on_thread(1)),
    "throughout": lambda trial: trial.throughout(on_thread(1), int),
    "call": lambda trial: trial.call(int),
    "together": lambda trial: trial.together(int, int),
}


@pytest.mark.parametrize(
    ("claim", "wrong", "right"),
    [
        ("does_not_wait", "call", "throughout"),
        ("waits", "throughout", "during"),
        ("returns_early", "during", "call"),
        ("releases_gil", "together", "call"),
        ("does_not_block_loop", "during", "call"),
        ("runs_concurrently", "call", "together"),
    ],
)
def test_a_wrong_measurement_names_the_right_one(claim, wrong, right):
    with pytest.raises(calibrate.UsageError, match=rf"trial.{right}\(\).*not trial.{wrong}"):
        for trial in getattr(calibrate, claim)("check", size=SIZE):
            MEASUREMENTS[wrong](trial)


@pytest.mark.parametrize(
    ("claim", "keywords", "words"),
    [
        ("releases_gil", {"gated": True}, "size"),
        ("runs_concurrently", {"size": SIZE, "margin": 3}, "no margin"),
        ("is_prompt", {"size": SIZE}, "trial.seconds"),
        ("times_out", {"gated": True}, "trial.seconds"),
        ("does_not_spin", {"within": 0.1}, "for waits, is_prompt, times_out, releases_gil and"),
        ("times_out", {"seconds": 3}, "two numbers"),
        ("times_out", {"seconds": (0, 3)}, "above 0"),
        ("times_out", {"seconds": (True, 3)}, "above 0"),
        ("times_out", {"seconds": (1, float("inf"))}, "finite"),
        ("times_out", {"seconds": (3, 1)}, "least <= most"),
        ("times_out", {"seconds": (1, 5000)}, "most <= 3600"),
        ("times_out", {"seconds": (0.0012, 0.0018)}, "no whole millisecond"),
        ("times_out", {"seconds": (1, 3), "max_window": 0.5}, "max_window=0.5 is less"),
        ("waits", {"seconds": (1, 3), "size": SIZE}, "no seconds="),
        ("is_prompt", {"within": 0}, "within must be"),
        ("is_prompt", {"within": "10 ms"}, "within must be"),
        ("does_not_spin", {"max_window": 0.0005}, "under 1 ms"),
        ("waits", {"size": SIZE, "trials": 300, "max_trials": 300}, "max_trials"),
        ("waits", {"size": SIZE, "watchdog": "off"}, "watchdog"),
    ],
)
def test_a_keyword_that_makes_no_sense(claim, keywords, words):
    with pytest.raises(calibrate.UsageError, match=words):
        getattr(calibrate, claim)("check", **keywords)


@pytest.mark.parametrize(
    ("claim", "body", "words"),
    [
        ("releases_gil", lambda trial: trial.call(b"result"), "given a bytes"),
        ("returns_early", lambda trial: trial.call(pytest.fail, wait=False), "functools.partial"),
        ("does_not_wait", lambda trial: trial.throughout(None, int, done=0), "functools.partial"),
        ("releases_gil", lambda trial: trial.overlapped, "not for releases_gil"),
        ("does_not_wait", lambda trial: trial.overlapped, "only after"),
        ("returns_early", lambda trial: trial.call(print), "handle is None"),
        ("does_not_block_loop", lambda trial: trial.call(asyncio.sleep, 0), "asyncio or trio"),
    ],
)
def test_a_bad_call(claim, body, words):
    with pytest.raises(calibrate.UsageError, match=words):
        for trial in getattr(calibrate, claim)("check", size=SIZE):
            body(trial)


@pytest.mark.parametrize(
    ("claim", "keywords", "body", "words"),
    [
        ("is_prompt", {}, lambda t: t.call(int), "never used trial.seconds.*within="),
        ("returns_early", {}, lambda t: t.call(on_thread, 1), "never used.*size=.*gated=True"),
        ("does_not_wait", {}, lambda t: t.size, r"no trial.size.*size=\(smallest"),
        ("does_not_wait", {"size": SIZE}, lambda t: t.seconds, "size= has no trial.seconds"),
        ("releases_gil", {"size": SIZE}, lambda t: t.seconds, "size= has no trial.seconds"),
        ("releases_gil", {"seconds": (1, 2)}, lambda t: t.call(int), "never used trial.seconds"),
        (
            "releases_gil",
            {},
            lambda t: (t._turn.number > 1 and t.seconds) or t.call(int),
            "first trial",
        ),
        ("is_prompt", {"within": 1, "seconds": (1, 2)}, lambda t: t.call(int), "never used"),
        (
            "runs_concurrently",
            {},
            lambda t: t.at_once(int, int) if t._turn.number > 1 else t.call(float, t.seconds),
            "first trial used call",
        ),
        ("times_out", {}, lambda t: t.call(lambda s: (n for n in [s]), t.seconds), "generator"),
        ("runs_concurrently", {}, lambda t: t.together(int, int), "trial.at_once"),
        ("runs_concurrently", {}, lambda t: t.together(print, print), "trial.at_once"),
        ("runs_concurrently", {}, lambda t: t.at_once(int), "2 to 256 functions"),
        ("runs_concurrently", {}, lambda t: t.at_once(*[int] * 257), "given 257"),
        ("runs_concurrently", {}, lambda t: t.at_once([int, int]), r"Unpack it with \*"),
        ("runs_concurrently", {}, lambda t: t.at_once(Future, Future), "trial.together"),
        ("runs_concurrently", {}, lambda t: t.at_once(int, lambda: asyncio.sleep(0)), "awaited"),
    ],
)
def test_a_loop_that_misuses_seconds_or_at_once(claim, keywords, body, words):
    with pytest.raises(calibrate.UsageError, match=words):
        for trial in getattr(calibrate, claim)("check", **keywords):
            body(trial)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_call_that_is_not_awaited():
    async def main():
        for trial in calibrate.does_not_block_loop("check"):
            trial.call(asyncio.sleep, 0)

    with pytest.raises(calibrate.UsageError, match="await it"):
        asyncio.run(main())


def test_the_fixture_has_every_claim():
    assert sorted(CLAIMS) == sorted(n for n in vars(calibrate.Overlap) if not n.startswith("_"))


@pytest.mark.parametrize("name", sorted(set(calibrate.__all__) - {"successors"}))
def test_every_public_name_has_a_reference_and_types_that_resolve(name):
    public = getattr(calibrate, name)
    members = [each for key, each in vars(public).items() if not key.startswith("_")]
    for each in (public, *(getattr(member, "fget", member) for member in members)):
        assert each.__doc__, each
        typing.get_type_hints(each)
