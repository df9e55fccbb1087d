"""Drives the engine alone, which is quicker than a check and can script single trials."""

from calibrate._engine.core import Engine
from calibrate._engine.ledger import Ledger
from calibrate._engine.records import Measurement, Plan, Request
from calibrate._engine.rounds import Round


def drive(answer, claim="does-not-wait", largest=1 << 24, smallest=1, hint=None, **plan):
    """`answer` takes a request, and gives `Measurement`'s fields: one dict, or one a rank."""
    engine, elapsed = Engine(Plan(claim, (smallest,), (largest,), **plan)), 0
    engine.ledger.hint = hint
    while request := engine.request:
        fields = answer(request)
        by_rank = tuple(
            Measurement(**f) for f in (fields if isinstance(fields, list) else [fields])
        )
        elapsed += max(seen.span_ns for seen in by_rank)
        engine.tell(by_rank, elapsed)
    return engine


def answers_of(device):
    return lambda request: device.answer(request.size[0], request.idle, request.lead_ns)


def decide(device, claim="does-not-wait", **plan):
    return drive(answers_of(device), claim, device.largest, **plan)


def ending(engine):
    return engine.decision.cause or engine.decision.verdict


def round_of(trials, claim="does-not-wait", survey=False, overhead=0, earlier=()):
    """A round of `(lead, delay, time left after)` in milliseconds. The read itself takes 10 us."""
    ledger = Ledger(Plan(claim, (1,), (9,)))
    ledger.adopt_reads([10_000])
    ledger.yardstick.overhead_ns = overhead * 1e6
    reads = Round(ledger, (9,), 20, survey=survey)
    for size, group in ((2, earlier), (9, trials)):
        for trial in group:
            observation = ledger.enter(Request((size,), "evidence"), (measurement(*trial),))
            if size == 9:
                reads.add(observation)
    return ledger, reads


def measurement(lead, delay, left):
    return Measurement(
        round(delay * 1e6) + 10_000, True, left > 0, round(left * 1e6), round(lead * 1e6)
    )


def play(steps, answer):
    """Run a procedure of the engine's, and give its result and its requests."""
    requests = []
    try:
        requests.append(next(steps))
        while True:
            requests.append(steps.send((answer(requests[-1]),)))
    except StopIteration as finished:
        return finished.value, requests
