"""A file that grows, and stays valid even if its writer is killed.

A write can be cut short, and writing everything anew each time costs the square of the length.
So there are two copies. The unpublished one is brought up to date, and a rename then publishes it
in place of the other. Each byte is written twice.
"""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class _Copy:
    path: Path
    body_bytes: int = 0
    missing: list[bytes] = field(default_factory=list)


class GrowingFile:
    """A body that is only added to, and an ending that is replaced each time."""

    def __init__(self, beside: Path) -> None:
        self.scratch = beside.with_name(f".calibrate-{os.urandom(8).hex()}")
        self.scratch.mkdir(parents=True)
        self._copies = [_Copy(self.scratch / name) for name in "ab"]

    def extend(self, data: bytes) -> None:
        for copy in self._copies:
            copy.missing.append(data)

    def publish(self, path: Path, ending: bytes, *, durable: bool = False) -> None:
        """Put the body and `ending` at `path`. An OSError leaves the old file and loses no data."""
        copy = self._copies[0]
        with open(copy.path, "ab") as file:
            file.truncate(copy.body_bytes)
            file.writelines([*copy.missing, ending])
            if durable:
                file.flush()
                os.fsync(file.fileno())
        copy.body_bytes += sum(map(len, copy.missing))
        copy.missing.clear()

        draft = self.scratch / "draft"
        draft.unlink(missing_ok=True)
        try:
            os.link(copy.path, draft)
        except OSError:  # a file system without hard links: slower, but no less safe
            shutil.copyfile(copy.path, draft)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(draft, path)
        self._copies.reverse()

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
