"""The type of the trials of `does_not_block_loop`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, overload

from calibrate._check.trial import Trial
from calibrate._check.typed import P, T


class LoopTrial(Trial):
    """For type checkers: under `does_not_block_loop`, even a plain function's `call` is awaited."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def call(
            self, function: Callable[P, Awaitable[T]], /, *args: P.args, **keywords: P.kwargs
        ) -> Coroutine[Any, Any, T]: ...

        @overload
        def call(
            self, function: Callable[P, T], /, *args: P.args, **keywords: P.kwargs
        ) -> Coroutine[Any, Any, T]: ...

        @overload
        def call(
            self,
            function: Callable[..., Any],
            work: Callable[..., Any],
            /,
            *args: Any,
            **keywords: Any,
        ) -> Coroutine[Any, Any, Any]: ...
