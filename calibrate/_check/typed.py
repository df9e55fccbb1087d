"""What `Trial`'s signatures need, so that type checkers see through a measurement."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from typing import Any, TypeVar, Union

from typing_extensions import ParamSpec

T = TypeVar("T")
P = ParamSpec("P")
AnyRead = Callable[..., Union[Awaitable[T], Future[T], T]]


class Values(list[T]):
    """A plain list, or an awaitable for one. Which it is depends on a handle that has no type."""

    def __await__(self) -> Generator[Any, Any, list[T]]:
        raise TypeError("only for type checkers")
