"""What `during` needs to know about a successor, whatever runs it."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any, NamedTuple, Protocol

from calibrate._device.identity import Hardware


class Waiter(Protocol):
    """A thread of ours that runs a wait, for a runtime that has no query."""

    thread: threading.Thread

    def stay(self) -> Callable[[], None]:
        """Keeps the thread alive after its wait, until the returned function is called."""


class Handle(NamedTuple):
    done: Callable[[], object]
    wait: Callable[[], object]  # called once, when done; raises the successor's own error
    started: Callable[[], object] | None = None
    block: Callable[[float], object] | None = None  # waits until done, for at most these seconds
    hardware: Callable[[], Hardware] = Hardware
    task: Any = None  # an asyncio future, which only `async with` can drain
    spins: bool = False  # its work needs no GIL, so a short poll need not sleep
    vouched: bool = True  # false where its functions are the user's, and so may be wrong
    waiter: Waiter | None = None  # of several parts, that of the last to be launched
    awaited: bool = False  # it ends only while an event loop runs, so it needs `async with`
    result: Callable[[], Any] | None = None  # gives a future's value, once it is done
    cancelled: Callable[[], object] = bool  # whether it is a cancelled future; by default, False
    processes: tuple[int, ...] = ()  # the ids of the processes started for this work


def in_background(function: Callable[[], object]) -> futures.Future[object]:
    future: futures.Future[object] = futures.Future()
    background_thread(lambda: settle(future, function)).start()
    return future


def background_thread(target: Callable[[], object]) -> threading.Thread:
    """A thread that, unlike an executor's, cannot keep the process from ending."""
    return threading.Thread(target=target, name="calibrate-wait", daemon=True)


def settle(future: futures.Future[object], function: Callable[[], object]) -> None:
    """Gives the future the function's result, or its error."""
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


def all_of(handles: list[Handle]) -> Handle:
    """One handle for a successor in several parts. It is done when all of them are."""
    if len(handles) == 1:
        return handles[0]

    def wait() -> None:
        for handle in handles:
            handle.wait()

    async def wait_async() -> None:
        for handle in handles:
            result = handle.wait()
            if handle.awaited and handle.task is None and inspect.isawaitable(result):
                await result

    awaited = any(handle.awaited for handle in handles)
    return Handle(
        # The last one launched usually ends last, so in reverse most polls need only one query.
        done=lambda: all(handle.done() for handle in reversed(handles)),
        wait=wait_async if awaited else wait,
        hardware=next(
            (each.hardware for each in handles if each.hardware is not Hardware), Hardware
        ),
        spins=all(handle.spins for handle in handles),
        vouched=all(handle.vouched for handle in handles),
        waiter=next((each.waiter for each in reversed(handles) if each.waiter), None),
        awaited=awaited,
        cancelled=lambda: any(handle.cancelled() for handle in handles),
        processes=tuple(each for handle in handles for each in handle.processes),
    )
