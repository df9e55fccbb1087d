"""Drives the engine alone, which is quicker than a check and can script single trials."""

from calibrate import Report
from calibrate._check.describe import Context, describe
from calibrate._claims import CLAIMS
from calibrate._engine.experiment import Experiment
from calibrate._model.limits import Limits
from calibrate._model.observation import Measurement
from calibrate._model.options import Options
from tests.model import assert_replays


def drive(
    answer, claim="does-not-wait", largest=1 << 24, smallest=1, profile=None, replays=True, **limits
):
    """`answer` takes a request, and gives `Measurement`'s fields: one dict, or one a rank."""
    gated = limits.get("gated", False)
    limits = Limits((smallest,), (largest,), **{"sized": not gated} | limits)
    experiment = Experiment(CLAIMS[claim].under(limits), limits)
    experiment.profile, elapsed = profile, 0
    while request := experiment.request:
        fields = answer(request)
        by_rank = tuple(
            Measurement(**_as_timed_by_us(request, f) | f)
            for f in (fields if isinstance(fields, list) else [fields])
        )
        elapsed += max(seen.span_ns for seen in by_rank)
        experiment.tell(by_rank, elapsed)
    if replays:
        options = Options(size=(smallest, largest))
        data = describe(Context("model", "", options), experiment.evidence, experiment.decision)
        assert_replays(Report(data))
    return experiment


def _as_timed_by_us(request, fields):
    late = max(0, fields.get("lead_ns", 0) - request.lead_ns) * fields.get("in_process", False)
    return {"overslept_ns": late, "window_ns": request.hold_ns}


def answers_of(device):
    return lambda request: device.answer(request.size[0], request.idle, request.lead_ns)


def decide(device, claim="does-not-wait", **limits):
    return drive(answers_of(device), claim, device.largest, **limits)


def ending(experiment):
    return experiment.decision.cause or experiment.decision.verdict
