"""Drives the engine alone, which is quicker than a check and can script single trials."""

from calibrate._engine.core import Engine
from calibrate._engine.records import Measurement, Plan


def drive(answer, claim="does-not-wait", largest=1 << 24, smallest=1, **plan):
    """`answer` takes a request, and gives `Measurement`'s fields: one dict, or one a rank."""
    engine, elapsed = Engine(Plan(claim, (smallest,), (largest,), **plan)), 0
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
