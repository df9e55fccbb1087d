"""Drives the engine alone, which is quicker than a check and can script single trials."""

from dataclasses import replace

from calibrate import Report
from calibrate._check.describe import Context, describe
from calibrate._claims import claim_named
from calibrate._engine.experiment import Experiment
from calibrate._model.limits import Limits
from calibrate._model.measurements import Measurement, Read
from calibrate._model.options import Options
from tests.model import assert_replays


def drive(
    answer, claim="does-not-wait", largest=1 << 24, smallest=1, profile=None, replays=True, **limits
):
    """`answer` takes a request, and gives a measurement or `record`'s figures, or one a rank."""
    gated = limits.get("gated", False)
    margin = {"margin": 2} if claim == "runs-concurrently" else {}
    limits = Limits((smallest,), (largest,), **{"sized": not gated} | margin | limits)
    experiment = Experiment(claim_named(claim, limits), limits)
    experiment.profile, elapsed = profile, 0
    while request := experiment.request:
        turn = [_by_rank(each, answer(each)) for each in (request, *request.stand_ins)]
        elapsed += sum(max(seen.span_ns for seen in by_rank) for by_rank in turn)
        by_rank = tuple(replace(seen, stand_ins=tuple(rest)) for seen, *rest in zip(*turn))
        experiment.tell(by_rank, elapsed)
    if replays:
        assert_replays(report_of(experiment))
    return experiment


def report_of(experiment):
    limits = experiment.limits
    size = (limits.smallest[0], limits.largest[0]) if limits.sized else None
    options = Options(size=size, in_seconds=limits.in_seconds, unit_ns=limits.unit_ns)
    context = Context("model", "", options)
    return Report(describe(context, experiment, experiment.decision))


def _by_rank(request, found):
    return [_measurement(request, each) for each in (found if isinstance(found, list) else [found])]


def _measurement(request, found):
    if isinstance(found, Measurement):
        return found
    fields = {"overslept_ns": max(0, found.get("lead_ns", 0) - request.lead_ns)} | found
    return Read(set_up_ns=fields.pop("launch_ns", 0), **fields)


def answers_of(device):
    return lambda request: device.answer(request.size[0], request.idle, request.lead_ns)


def timed_by_us(device, request, lead_ns=None):
    """As `during` reports it: an idle trial first drains a successor, and so times it."""
    lead_ns = request.lead_ns if lead_ns is None else lead_ns
    fields = device.answer(request.size[0], request.idle, lead_ns) | {"in_process": True}
    return fields | {"drained_ns": round(device.work(request.size[0]))} if request.idle else fields


def decide(device, claim="does-not-wait", **limits):
    return drive(answers_of(device), claim, device.largest, **limits)


def ending(experiment):
    return experiment.decision.cause or experiment.decision.verdict
