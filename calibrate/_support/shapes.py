"""Holds a stored document to the shape that its reader relies on."""

from __future__ import annotations

from typing import TypeVar

import msgspec

from calibrate._support.files import BadFile

T = TypeVar("T")


def conform(data: object, shape: type[T], what: str = "it") -> T:
    """Keys that the shape does not name are allowed: a later release may add them."""
    try:
        return msgspec.convert(data, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadFile(f"{what} is malformed: {error}") from error
