"""A channel of our own between the ranks, so that our messages never match the user's."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

_FRAME = 1024  # holds an ordinary trial's message, so that an exchange is one collective
_HEADER = 8


class Channel(ABC):
    rank: int
    size: int

    @property
    @abstractmethod
    def group(self) -> Any:
        """The user's communicator or process group."""

    @abstractmethod
    def is_usable(self) -> bool:
        """Whether the user's group still exists."""

    @abstractmethod
    def open(self, seconds: float) -> None:
        """Connect; every rank must call it. Like `gather`, raises TimeoutError if one does not."""

    @abstractmethod
    def gather(self, mine: Bytes, seconds: float) -> Bytes:
        """Every rank's bytes, a row each."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def abort(self) -> NoReturn:
        """End the whole job with status 1."""

    def exchange(self, message: dict[str, Any], seconds: float) -> list[dict[str, Any]]:
        text = json.dumps(message, separators=(",", ":")).encode()
        data = len(text).to_bytes(_HEADER, "big") + text
        rows = self.gather(_padded(data[:_FRAME], _FRAME), seconds)
        ends = [_HEADER + int.from_bytes(row[:_HEADER].tobytes(), "big") for row in rows]
        if max(ends) > _FRAME:  # only for the first trial's identities, and the final report
            rows = self.gather(_padded(data, max(ends)), seconds)
        return [json.loads(row[_HEADER:end].tobytes()) for row, end in zip(rows, ends)]


def _padded(data: bytes, length: int) -> Bytes:
    return np.frombuffer(bytearray(data.ljust(length, b"\0")), np.uint8)
