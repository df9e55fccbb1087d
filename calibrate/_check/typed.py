"""What `Trial`'s signatures need, so that type checkers see through a measurement."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

from typing_extensions import TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Values(list[T]):
    """A plain list, or an awaitable for one. Which it is depends on a handle that has no type."""

    def __await__(self) -> Generator[Any, Any, list[T]]:
        raise TypeError("only for type checkers")
