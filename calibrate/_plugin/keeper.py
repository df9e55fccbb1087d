"""Keeps each check as it ends, for the table and in the results file.

One process owns the file. xdist's workers and pytest-forked's children send it their checks on
test reports. They may die before the next report, so they also leave each check in a spool.
"""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest

from calibrate._plugin.summary import Summary
from calibrate._reporting.results import Writer

Entry = dict[str, Any]

# The innermost launcher first: torchrun and mpiexec both run inside SLURM jobs.
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


def entry_for(report: dict[str, Any], rank: int, test: str) -> Entry:
    return {"rank": rank, "report": report | {"test": report["test"] or test}}


def _launched_rank() -> int | None:
    texts = (os.environ.get(name, "") for name in _RANK_VARIABLES)
    return next((int(text) for text in texts if text.isdecimal()), None)


class Keeper:
    def __init__(self, config: pytest.Config, name: str | None) -> None:
        worker = getattr(config, "workerinput", None)
        self.summary = Summary()
        self.error = ""  # why the file is not up to date
        self._name = name
        self._owner = os.getpid() if worker is None else None
        self._launched_rank, self._check_rank = _launched_rank(), 0
        self._writer: Writer | None = None
        self._spool: str | None = (worker or {}).get("calibrate_spool")
        self._spool_read = 0
        self._kept: set[str] = set()
        self._guard = threading.Lock()  # checks end on any thread

    @pytest.hookimpl(tryfirst=True)  # before xdist starts its workers
    def pytest_sessionstart(self) -> None:
        if self._name and self._owner:
            with self._writing():
                self._writer = Writer(self._path())
                self._spool = str(self._writer.scratch / "spool")
                Path(self._spool).touch()
                # Write now, so that a crash leaves this run's file, and not an earlier run's.
                # A rank that does not know its number yet must wait, or it would write rank 0's.
                if "{rank}" not in self._name or self._launched_rank is not None:
                    self._writer.add([])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["calibrate_spool"] = self._spool

    def add(self, entries: Iterable[Entry]) -> None:
        if os.getpid() != self._owner:
            self._leave_in_spool(entries)
            return
        with self._guard:
            new = []
            for entry in (*self._take_from_spool(), *entries):
                report = entry["report"]
                if report["id"] not in self._kept:
                    self._kept.add(report["id"])
                    self._check_rank = max(self._check_rank, entry["rank"])
                    new.append(report)
                    if entry["rank"] == 0:  # ranks share their verdicts, so list only rank 0's
                        self.summary.add(report)
            if new and self._writer:
                with self._writing():
                    self._writer.path = self._path()
                    self._writer.add(new)

    def finish(self, tests: dict[str, str], exit_status: int) -> None:
        self.add([])
        with self._guard:
            writer, self._writer, self._spool = self._writer, None, None
            if writer:
                with self._writing():
                    writer.finish(tests, exit_status)

    def _path(self) -> Path:
        rank = self._launched_rank or self._check_rank
        return Path(str(self._name).replace("{rank}", str(rank)).replace("{pid}", str(self._owner)))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A full disk fails the run at its end, and not the test that happens to be running."""
        try:
            yield
        except OSError as error:
            self.error = f"calibrate: cannot write {self._path()}: {error.strerror}"
        else:
            self.error = ""

    def _leave_in_spool(self, entries: Iterable[Entry]) -> None:
        if self._spool:
            # A worker on another host has no spool, and only its reports.
            with suppress(OSError), open(self._spool, "ab", buffering=0) as spool:
                for entry in entries:
                    # The first newline ends any line that a killed worker left unfinished.
                    spool.write(f"\n{json.dumps(entry)}\n".encode())

    def _take_from_spool(self) -> list[Entry]:
        entries = []
        if self._spool:
            with suppress(OSError), open(self._spool, "rb") as spool:
                spool.seek(self._spool_read)
                for line in spool:
                    if line.endswith(b"\n"):
                        self._spool_read += len(line)
                        with suppress(ValueError):
                            entries.append(json.loads(line))
        return entries
