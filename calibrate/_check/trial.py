"""One turn of a check's loop, as users see it: signatures and reference. `turn` does the work."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Optional, TypeVar, Union, overload

from typing_extensions import ParamSpec

from calibrate._check import tokens
from calibrate._check.turn import Turn
from calibrate._claims.activities.instrument.at_once import MOST_FUNCTIONS, at_once
from calibrate._claims.activities.instrument.together import together
from calibrate._claims.reads.instrument.during import During
from calibrate._claims.reads.instrument.throughout import throughout
from calibrate._model.errors import UsageError
from calibrate._runtimes import HandleFunction, adapter

T = TypeVar("T")
P = ParamSpec("P")
AnyRead = Callable[..., Union[Awaitable[T], Future[T], T]]


class Values(list[T]):
    """For type checkers: a list, or an awaitable for one, as the untyped handle decides."""

    def __await__(self) -> Generator[Any, Any, list[T]]:
        raise TypeError("only for type checkers")


def _take_ours(keywords: dict[str, Any], *names: str) -> dict[str, Optional[HandleFunction]]:
    """Removes and returns the keywords about the handle, leaving those of the user's function."""
    return {name: keywords.pop(name, None) for name in names}


class Trial:
    """One turn of a check's loop: set up work of `size` or `seconds`, and take one measurement.

    | Claim               | Measurement                        |
    | `does_not_wait`     | `throughout`, `during` or `record` |
    | `waits`             | `during` or `record`               |
    | `runs_concurrently` | `call`, `at_once` or `together`    |
    | Every other         | `call`                             |

    Any other measurement, a second one, or none raises `UsageError`. An exception inside a
    measurement, Ctrl-C included, surfaces unchanged once the work has ended, or has had twice
    `max_window`. Otherwise the work's own exception surfaces there.

    What a measured function returns is awaited if it can be. A generator or a context manager that
    it returns unopened raises `UsageError`, since its work has not run. A task gets its first turn
    before a read, or a call under `is_prompt`, is timed. The garbage collector is paused while
    anything is timed.

    Attributes:
        token: Unique in the check, from a random start, and small enough for float32. See `verify`.
        idle: Whether the read is to be made with nothing in flight. Only `record` leaves it to you.
        lead_ns: How long to sleep between the launch and the read. The same.
    """

    token: int
    idle: bool
    lead_ns: int

    def __init__(self, turn: Turn) -> None:
        self.token = tokens.token_of(turn.check.token_start, turn.number)
        self.idle, self.lead_ns = turn.request.idle, turn.request.lead_ns
        self._turn = turn

    def __repr__(self) -> str:
        turn = self._turn
        size = turn.check.options.shown(turn.request.size)
        return f"<Trial {turn.number}: size={size}, token={self.token}, idle={self.idle}>"

    @property
    def size(self) -> Any:
        """The size to launch: an integer, or a dict of them where the check's `size` is a dict."""
        __tracebackhide__ = True
        return self._turn.size()

    @property
    def seconds(self) -> float:
        """The delay to inject, in any check that has no size and no gate.

        It keeps to the check's `seconds`, and is an integer if both of those are. Without them it
        is whole milliseconds from 1 ms up to `max_window`. Where that is not set either, it may
        reach 8 s to dwarf a fixed cost. Where a claim needs no delay, the first trial settles
        whether the check has one.
        """
        __tracebackhide__ = True
        return self._turn.seconds()

    # No type can join a function's keywords with ours, so using ours leaves its own unchecked.
    @overload
    def throughout(
        self, handle: Any, read: AnyRead[T], /, *args: Any, done: HandleFunction, **keywords: Any
    ) -> Values[T]: ...

    @overload
    def throughout(
        self, handle: Any, read: AnyRead[T], /, *args: Any, wait: HandleFunction, **keywords: Any
    ) -> Values[T]: ...

    @overload
    def throughout(
        self, handle: Any, read: AnyRead[T], /, *args: Any, started: HandleFunction, **keywords: Any
    ) -> Values[T]: ...

    @overload
    def throughout(
        self,
        handle: Any,
        read: Callable[P, Union[Awaitable[T], Future[T]]],
        /,
        *args: P.args,
        **keywords: P.kwargs,
    ) -> Values[T]: ...

    @overload
    def throughout(
        self, handle: Any, read: Callable[P, T], /, *args: P.args, **keywords: P.kwargs
    ) -> Values[T]: ...

    def throughout(self, handle: Any, read: AnyRead[Any], /, *args: Any, **keywords: Any) -> Any:
        """Call `read(*args, **keywords)` again and again while the successor runs, then drain that.

            trial.verify(trial.throughout(runtime.launch(trial.size), predecessor.read))

        Returns the values read, as a list. If they would exceed 50 MB it reads less often, but at
        least twice. A read that returns a known handle, such as an array of JAX or MLX, has not
        ended until that has; a future gives its result. Await this if `read` is a coroutine
        function, or if `handle` belongs to an event loop.

        `handle` and the keywords `done`, `wait` and `started` are as for `during`, which is also
        the way for a read that must be made exactly once, such as a collective.
        """
        __tracebackhide__ = True
        attempt = self._turn.attempt("throughout", read)
        successor = adapter(**_take_ours(keywords, "done", "wait", "started"))(handle)
        return attempt.run(throughout(attempt, successor, partial(read, *args, **keywords)))

    def during(
        self,
        handle: Any,
        *,
        done: Optional[HandleFunction] = None,
        wait: Optional[HandleFunction] = None,
        started: Optional[HandleFunction] = None,
    ) -> During:
        """Time the body of a `with` or `async with` against the successor, then drain that.

            with trial.during(runtime.launch(trial.size)):
                value = predecessor.read()

        The read must reach the host inside the block: one that is only queued proves nothing.

        Args:
            handle: The successor: a future, event, request or array, or a container of them.
            done: Whether the successor has ended, for a handle that calibrate does not know.
            wait: Waits for its end, and raises its error. For such a handle it is enough alone,
                and is then called from another thread.
            started: Whether it has begun. The read is put off until then.

        Each of the three functions is called with `handle`.
        """
        __tracebackhide__ = True
        successor = adapter(done=done, wait=wait, started=started)(handle)
        return During(successor, self._turn.setting("during"))

    @overload
    def call(
        self,
        function: Callable[..., object],
        /,
        *args: Any,
        wait: Callable[[Any], Coroutine[Any, Any, object]],
        **keywords: Any,
    ) -> Awaitable[Any]: ...

    @overload
    def call(
        self, function: Callable[..., T], /, *args: Any, done: HandleFunction, **keywords: Any
    ) -> T: ...

    @overload
    def call(
        self, function: Callable[..., T], /, *args: Any, wait: HandleFunction, **keywords: Any
    ) -> T: ...

    @overload
    def call(self, function: Callable[P, T], /, *args: P.args, **keywords: P.kwargs) -> T: ...

    @overload  # no checker can match the arguments of a function such as an executor's `submit`
    def call(  # type: ignore[overload-cannot-match]
        self, function: Callable[..., T], work: Callable[..., Any], /, *args: Any, **keywords: Any
    ) -> T: ...

    def call(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Measure `function(*args, **keywords)`, and return its result.

            trial.call(lock.acquire, timeout=trial.seconds)

        Under `returns_early` the result is the handle of the work, which is then drained. Only
        there are the keywords `done` and `wait` our own, as for `during`. Under
        `runs_concurrently` the call starts several delays of `seconds`, and waits for them all.

        Await this for a coroutine function, for a handle that belongs to an event loop, and always
        under `does_not_block_loop`. Under `is_prompt`, `times_out`, `does_not_spin` and
        `runs_concurrently`, a call that raises or is cancelled is still measured.
        """
        __tracebackhide__ = True
        turn = self._turn
        attempt, instrument = turn.attempt("call", function), turn.check.claim.instrument
        assert instrument, "a claim that is measured by call must have one"
        ours = _take_ours(keywords, "done", "wait") if turn.has_work_in_flight else {}
        return attempt.run(instrument(attempt, partial(function, *args, **keywords), **ours))

    @overload
    def at_once(self, *functions: Callable[[], Awaitable[T]]) -> Values[T]: ...

    @overload
    def at_once(self, *functions: Callable[[], T]) -> Values[T]: ...

    def at_once(self, *functions: Callable[[], Any]) -> Any:
        """Run 2 to 256 functions that do the work themselves, and return their results as a list.

            trial.at_once(*[partial(fetch, delay=trial.seconds)] * 6)

        Each runs in a thread, or in a task if it is a coroutine function; then await this. They
        may be called several times, and alone too, so none may wait for another. The trial is
        clean when all take less than the longest alone plus half the shortest.
        """
        __tracebackhide__ = True
        attempt = self._turn.attempt("at_once", *functions)
        if not 2 <= len(functions) <= MOST_FUNCTIONS:
            raise UsageError(
                f"at_once() takes 2 to {MOST_FUNCTIONS} functions, and was given {len(functions)}."
            )
        return attempt.run(at_once(attempt, functions))

    def together(
        self,
        first: Callable[[], Any],
        second: Callable[[], Any],
        *,
        done: Optional[HandleFunction] = None,
        wait: Optional[HandleFunction] = None,
    ) -> Any:
        """Time two activities alone and together. Each function launches one and gives its handle.

            trial.together(lambda: compute(trial.size), lambda: transfer(trial.size))

        Each is called several times, and its work drained. `done` and `wait` are as for `during`,
        and serve both handles. Await this if either is a coroutine function, or if its handle
        belongs to an event loop. For functions that do the work themselves, see `at_once`.
        """
        __tracebackhide__ = True
        attempt = self._turn.attempt("together", first, second)
        return attempt.run(together(attempt, (first, second), adapter(done=done, wait=wait)))

    def record(
        self,
        *,
        read_ns: float,
        pending_before: bool,
        pending_after: bool,
        remaining_ns: float,
        lead_ns: float = 0,
        launch_ns: float = 0,
        queued_ns: Optional[float] = None,
    ) -> None:
        """Take the figures of a probe that launched, slept `self.lead_ns`, read and drained.

        Where `self.idle` is true, the probe must drain before it reads.

        Args:
            read_ns: How long the read took.
            pending_before: Whether the successor was pending just before the read.
            pending_after: The same, just after it.
            remaining_ns: From the end of the read to the end of the drain.
            lead_ns: From the launch's return to the read.
            launch_ns: How long the launch took.
            queued_ns: How much of the read was spent waiting for a core, if the probe knows.
        """
        __tracebackhide__ = True
        self._turn.record(
            {"pending_before": pending_before, "pending_after": pending_after},
            {"read_ns": read_ns, "remaining_ns": remaining_ns, "lead_ns": lead_ns}
            | {"launch_ns": launch_ns}
            | ({} if queued_ns is None else {"queued_ns": queued_ns}),
        )

    @property
    def overlapped(self) -> bool:
        """After the measurement: whether the work was pending before and after the whole read.

            with trial.during(successor):
                block = allocator.allocate()
            if trial.overlapped:
                assert block is not held_by_successor

        Such an assertion is not vacuous, since `does_not_wait` passes only on such trials. After
        `throughout` it tells whether any read was so, and under `returns_early` whether the work
        outlived the call.
        """
        __tracebackhide__ = True
        return self._turn.overlapped()

    def verify(self, value: Any) -> None:
        """Require `value`, or every element of it, to be this trial's token.

        Raises:
            WrongResult: It is not. An earlier trial's token is reported as stale.
            UsageError: Under `does_not_wait`, it is still on a device, and was not waited for.
        """
        __tracebackhide__ = True
        self._turn.verify(value)

    def hold(self, release: Callable[[], object]) -> None:
        """In a gated check, before the launch: give the function that opens the gate.

        It is called exactly once, perhaps from another thread, whatever happens to the trial.
        """
        __tracebackhide__ = True
        self._turn.hold(release)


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
