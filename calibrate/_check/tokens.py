"""Tokens, which show that a read returned this trial's result and not an earlier one's."""

from __future__ import annotations

import secrets
from typing import Any

import numpy as np

from calibrate._model.options import TOKENS
from calibrate._support.text import printable


def random_start() -> int:
    # Not `random`, which test suites seed: a rerun would then match the last run's leftovers.
    return secrets.randbelow(TOKENS)


def token_of(start: int, number: int) -> int:
    return (start + number) % TOKENS + 1


def complaint(value: Any, start: int, number: int) -> str | None:
    """None if `value` is trial `number`'s token, or else why not, worded to follow "The read"."""
    token = token_of(start, number)
    if all(type(n) is int and n == token for n in (type(value) is list and value) or [value]):
        return None
    elements = _elements(value)
    if not elements.size:
        return f"returned an empty value, and trial {number}'s token is {token}."
    if elements.dtype.kind in "iuf":
        # In a narrow type the token itself would be rounded before the comparison.
        wrong = np.flatnonzero(elements.astype(np.float64) != token)
    else:
        wrong = np.flatnonzero([(element == token) is not True for element in elements.tolist()])
    if not wrong.size:
        return None

    found = elements[wrong[:1]].tolist()[0]
    where = ""
    if elements.size > 1:
        where = f" at element {wrong[0]} ({wrong.size} of {elements.size} are wrong)"
    message = f"returned {printable(repr(found), 80)}{where}, not the token {token}."
    if isinstance(found, (int, float)) and 1 <= found <= TOKENS and found == int(found):
        earlier = (int(found) - 1 - start) % TOKENS
        if 1 <= earlier < number:
            message += f" The result is stale: it is trial {earlier}'s, and this is trial {number}."
    if elements.dtype.kind in "iuf" and elements.dtype.itemsize < 4:
        message += f" {elements.dtype} cannot hold a token; use 32 bits or more."
    return message


def _elements(value: Any) -> np.ndarray[Any, Any]:
    try:
        return np.asarray(value).ravel()
    except (TypeError, RuntimeError):  # a device's array, which refuses a silent copy
        return np.asarray(value.tolist() if hasattr(value, "tolist") else [repr(value)]).ravel()
    except ValueError:  # ragged
        return np.concatenate([_elements(part) for part in value])
