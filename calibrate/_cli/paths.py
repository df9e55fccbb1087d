"""The files that a command line names."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from calibrate._cli import CommandError
from calibrate._model.errors import UsageError
from calibrate._reporting import results, stored
from calibrate._support.files import BadFile, why_not_an_output


def user_path(text: str) -> Path:
    """Expand a tilde, which a shell does not do in `--flag=~/x`."""
    return Path(os.path.expanduser(text))


def output_file(flag: str, text: str) -> Path:
    if why := why_not_an_output(os.path.expanduser(text)):
        raise UsageError(f"{flag} takes a file's name, and {text!r} {why}.")
    return user_path(text)


def read_results(path: Path) -> stored.Results:
    try:
        return stored.read(path)
    except BadFile as error:
        raise CommandError(f"cannot use {path}: {error}.") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from error


Save = Callable[[Iterable[dict[str, Any]]], None]


def with_results(name: str | None, work: Callable[[Save], int]) -> int:
    """Run `work`, and keep the reports that it saves and its exit status in the file of --json."""
    if not name:
        return work(lambda _: None)
    path = output_file("--json", name)
    with writing(path):
        writer = results.Writer(path)

    def save(reports: Iterable[dict[str, Any]]) -> None:
        # The work goes on: a later write makes up for this one, or the last one reports the fault.
        with suppress(OSError):
            writer.add(reports)

    status = None
    try:
        save([])
        status = work(save)
    finally:
        with writing(path):
            writer.finish({}, status)
    return status
