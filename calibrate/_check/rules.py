"""Which keywords each claim takes, and what their absence means."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from calibrate._claims import CLAIMS
from calibrate._engine.claim import Claim, Dose
from calibrate._model.errors import UsageError
from calibrate._model.limits import Limits
from calibrate._model.options import Options


def function_name(claim: Claim) -> str:
    return claim.name.replace("-", "_")


def options_for(claim_name: str, keywords: Mapping[str, Any]) -> Options:
    __tracebackhide__ = True
    claim, options = CLAIMS[claim_name], Options.of(keywords)
    name = function_name(claim)
    if claim.dose is Dose.SECONDS and (options.gated or options.size is not None):
        raise UsageError(f"{name} takes no size and no gate. Inject trial.seconds instead.")
    if options.seconds is not None and (options.gated or options.size is not None):
        raise UsageError("A check with size= or gated=True has no trial.seconds, so no seconds=.")
    if options.gated and not claim.when_gated:
        raise UsageError(f"{name} has nothing for gated=True to hold. Give it a size instead.")
    if options.within is not None and not claim.takes_within:
        *most, last = (function_name(each) for each in CLAIMS.values() if each.takes_within)
        raise UsageError(f"{name} takes no within=, which is for {', '.join(most)} and {last}.")
    if claim.margin:
        if "margin" in keywords:
            raise UsageError(f"{name} takes no margin. Assert on report.share for a stricter test.")
        options = replace(options, margin=claim.margin)
    if options.size is None and not options.gated:
        return options.sized_in_seconds(keywords, claim.delays_per_trial)
    return options


def may_leave_seconds(claim: Claim, options: Options) -> bool:
    """Whether the loop may leave `Trial.seconds` unused, and so have no dose at all."""
    is_bounded = bool(options.within and CLAIMS[claim.name].when_undosed)
    is_optional = claim.dose is Dose.OPTIONAL or is_bounded
    return is_optional and options.in_seconds and options.seconds is None


def require_one_way(first: str, method: str, limits: Limits) -> None:
    """Under `runs_concurrently`, refuses `call` with a size, or mixed with the other methods.

    One call is judged differently from several functions.
    """
    __tracebackhide__ = True
    if method == "call" and not limits.in_seconds:
        raise UsageError(
            "With size=, runs_concurrently is measured with trial.together() or trial.at_once(),"
            " not trial.call(). For one call that fans out, inject trial.seconds instead."
        )
    if (method == "call") != (first == "call"):
        raise UsageError(f"The first trial used {first}(), so this one cannot use {method}().")


def seconds_unused(claim: Claim, what_happened: str) -> UsageError:
    advice = "Take trial.seconds in every trial, and inject it as the delay"
    if claim.dose is not Dose.SECONDS:
        advice += "; or pass size=(smallest, largest) and use trial.size"
    if claim.when_gated:
        advice += "; or pass gated=True"
    if CLAIMS[claim.name].when_undosed:
        advice += "; or, if there is no delay to inject, pass within= and no seconds="
    return UsageError(f"{what_happened} {advice}.")


def no_seconds(*, gated: bool) -> UsageError:
    keyword = "gated=True" if gated else "size="
    return UsageError(f"A check with {keyword} has no trial.seconds. Leave that keyword out.")
