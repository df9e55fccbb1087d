"""Which keywords each claim takes, and what their absence means."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from calibrate._claims import BOUNDED_CLAIMS, GATED_CLAIMS
from calibrate._model.errors import UsageError
from calibrate._model.options import Options

ALWAYS_IN_SECONDS = ("is-prompt", "times-out", "does-not-spin")
NEVER_IN_SECONDS = ("releases-gil", "does-not-block-loop")
_FIXED_MARGINS = {"runs-concurrently": 2}


def function_name(claim: str) -> str:
    return claim.replace("-", "_")


def options_for(claim: str, keywords: Mapping[str, Any]) -> Options:
    __tracebackhide__ = True
    options, name = Options.of(keywords), function_name(claim)
    if claim in ALWAYS_IN_SECONDS and (options.gated or options.size is not None):
        raise UsageError(f"{name} takes no size and no gate. Inject trial.seconds instead.")
    if options.gated and claim not in GATED_CLAIMS:
        raise UsageError(f"{name} has nothing for gated=True to hold. Give it a size instead.")
    if options.within is not None and claim not in BOUNDED_CLAIMS:
        raise UsageError(f"{name} takes no within=, which is for {_listed(BOUNDED_CLAIMS)}.")
    if claim in _FIXED_MARGINS:
        if "margin" in keywords:
            raise UsageError(f"{name} takes no margin. Assert on report.share for a stricter test.")
        options = replace(options, margin=_FIXED_MARGINS[claim])
    if options.size is None and not options.gated and claim not in NEVER_IN_SECONDS:
        return options.sized_in_seconds()
    return options


def seconds_unused(claim: str, what_happened: str) -> UsageError:
    advice = "Take trial.seconds in every trial, and inject it as the delay"
    if claim not in ALWAYS_IN_SECONDS:
        advice += "; or pass size=(smallest, largest) and use trial.size"
    if claim in GATED_CLAIMS:
        advice += "; or pass gated=True"
    return UsageError(f"{what_happened} {advice}.")


def no_seconds(claim: str, *, gated: bool) -> UsageError:
    if claim in NEVER_IN_SECONDS:
        return UsageError(f"{function_name(claim)} has no trial.seconds. Use size= and trial.size.")
    keyword = "gated=True" if gated else "size="
    return UsageError(f"A check with {keyword} has no trial.seconds. Leave that keyword out.")


def _listed(claims: Iterable[str]) -> str:
    *most, last = map(function_name, claims)
    return f"{', '.join(most)} and {last}"
