"""Checks that a stored document has the shape that its reader relies on."""

from __future__ import annotations

from typing import Annotated, TypeVar, Union

import msgspec

from calibrate._support.files import BadFile

T = TypeVar("T")

# Integers are a separate member of each union: msgspec 0.20 fails on one too large for a float.
Duration = Union[
    Annotated[int, msgspec.Meta(ge=0, le=10**18)], Annotated[float, msgspec.Meta(ge=0, le=1e18)]
]
Figure = Union[
    Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)],
    Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)],  # so neither infinite nor NaN
]


def conform(data: object, shape: type[T], what: str = "it") -> T:
    """`data` as `shape`, or raise BadFile. Extra keys are allowed: a later release may add some."""
    try:
        return msgspec.convert(data, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadFile(f"{what} is malformed: {error}") from error
