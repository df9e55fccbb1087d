"""Reads and writes the JSON files that outlive a run."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


class BadFile(Exception):
    """A stored file cannot be used. The message is the cause."""


class NewerFile(BadFile):
    """A later release wrote the file, so this one must not replace it."""


def why_not_an_output(name: str) -> str | None:
    """Why no file can be put in the place of `name`, or None if one can."""
    if os.path.isdir(name) or os.path.basename(name) in ("", ".", ".."):
        return "is a folder"
    if os.path.exists(name) and not os.path.isfile(name):
        return "is not a regular file"
    return None


def write_atomically(path: Path, text: str) -> None:
    """Replace a file so that readers see all the old or all the new, even if we are killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_document(path: Path, document: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def read_document(
    path: Path,
    kind: str,
    version: int,
    largest_bytes: int,
    object_hook: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """A JSON object whose `format` is `kind`. A missing file raises FileNotFoundError."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadFile("it is not a regular file")
        if status.st_size > largest_bytes:
            raise BadFile(f"it is too large, at {status.st_size} bytes")
        document = json.loads(path.read_bytes(), object_hook=object_hook)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise BadFile(f"it cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise BadFile(f"it is not valid JSON: {error}") from error
    found = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(found, int) and found > version:
        raise NewerFile(f"it has format version {found}, newer than this release's {version}")
    if found != version or isinstance(found, bool) or document.get("format") != kind:
        raise BadFile(f"it is not a {kind} file of format version {version}")
    result: dict[str, Any] = document
    return result
