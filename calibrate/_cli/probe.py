"""Talks to a native probe: one JSON line in, one `CALIBRATE` line out."""

from __future__ import annotations

import codecs
import json
import os
import selectors
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

from calibrate._cli import CommandError, children

_PREFIX = b"CALIBRATE "
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LONGEST_LINE = 1 << 20
_LOG_BYTES, _LOG_LINES = 4096, 20
_POLL_SECONDS = 0.1  # between polls for its exit: a dead probe's children can keep its pipes open
_EXIT_SECONDS = 5  # for a runtime to shut down once its input has ended


class Probe:
    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = children.start(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        except OSError as error:
            raise CommandError(f"cannot start {command[0]}: {error.strerror}") from error
        self._input = cast(IO[bytes], self._process.stdin)
        os.set_blocking(self._input.fileno(), False)
        self._outputs = selectors.DefaultSelector()
        for output in (self._process.stdout, self._process.stderr):
            self._outputs.register(cast(IO[bytes], output), selectors.EVENT_READ)
        self._unread = self._log = b""

    def ask(self, question: dict[str, Any], seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        if self._next_answer() is not None:
            raise self.error("answered twice in one trial")
        with suppress(BrokenPipeError):  # the probe's exit, reported below, explains more
            if self._input.write(json.dumps(question).encode() + b"\n") is None:
                raise self.error("does not read its input")
        while (answer := self._next_answer()) is None:
            if len(self._unread) > _LONGEST_LINE:
                raise self.error(f"printed a line of more than {_LONGEST_LINE} bytes")
            if time.monotonic() > deadline:
                raise self.error(f"gave no answer in {seconds:g} s (is its output flushed?)")
            status = self._process.poll()
            if not self._read(0 if status is not None else _POLL_SECONDS) and status is not None:
                raise self.error(f"{children.ending(status)} before it answered")
        try:
            fields = json.loads(answer)
        except (ValueError, RecursionError) as error:
            raise self.error(f"gave an answer that is not JSON ({error})") from error
        if not isinstance(fields, dict):
            raise self.error("gave an answer that is not a JSON object")
        return fields

    def finish(self) -> None:
        """Close the probe's input and let it shut down. Raises if it then exits with a failure."""
        self._input.close()
        deadline = time.monotonic() + _EXIT_SECONDS
        while (status := self._process.poll()) is None and time.monotonic() < deadline:
            self._read(_POLL_SECONDS / 10)
            self._keep(self._unread)
            self._unread = b""
        if status:
            raise self.error(f"{children.ending(status)} after its last trial")

    def close(self) -> None:
        children.stop(self._process)
        self._outputs.close()
        for pipe in (self._input, self._process.stdout, self._process.stderr):
            cast(IO[bytes], pipe).close()

    def error(self, what: str) -> CommandError:
        self._read(0)
        log = (self._log + self._unread)[-_LOG_BYTES:].decode(errors="replace")
        tail = "".join(f"\n    {line}" for line in log.splitlines()[-_LOG_LINES:])
        return CommandError(
            f"the probe {what}. " + (f"Its log ends:{tail}" if tail else "Its log is empty.")
        )

    def _read(self, seconds: float) -> bool:
        ready = self._outputs.select(seconds)
        for key, _ in ready:
            data = os.read(key.fd, 1 << 16)
            if not data:
                self._outputs.unregister(key.fileobj)
            elif key.fileobj is self._process.stdout:
                self._unread += data
            else:
                self._keep(data)
        return bool(ready)

    def _next_answer(self) -> bytes | None:
        *lines, self._unread = self._unread.split(b"\n")
        for index, line in enumerate(lines):
            if line.startswith(_UTF16_MARKS) and b"\0" in line:
                raise self.error("prints UTF-16, and the protocol is UTF-8")
            line = line.removeprefix(codecs.BOM_UTF8)
            self._keep(line + b"\n")
            if line.startswith(_PREFIX):
                self._unread = b"\n".join([*lines[index + 1 :], self._unread])
                return line.removeprefix(_PREFIX)
        return None

    def _keep(self, data: bytes) -> None:
        self._log = (self._log + data)[-_LOG_BYTES:]
