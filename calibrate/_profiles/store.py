"""Finds and saves the profile of one check on one device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from calibrate._model.limits import Calibration
from calibrate._profiles import format
from calibrate._support.files import BadFile, write_document
from calibrate._support.text import warn


def user_cache() -> Path:
    try:
        folder = platformdirs.user_cache_path("calibrate", appauthor=False)
    except (RuntimeError, KeyError) as error:
        raise OSError(f"this user has no home folder ({error})") from error
    if not folder.is_absolute():
        raise OSError("this user has no home folder")
    return folder


class Slot:
    """One check's profile: the cached file, or else a committed one. Warns at most once."""

    def __init__(
        self,
        cache: Path | None,
        committed: Path | None,
        device: dict[str, Any],
        project: str,
        check: dict[str, Any],
    ) -> None:
        self._device, self._project, self._check = device, project, check
        self._warned = False
        self._committed = committed
        self._path: Path | None = None
        try:
            self._path = (cache or user_cache()) / format.relative_path(device, check, project)
        except OSError as error:
            self._warn(f"cannot cache profiles: {error}. Set CALIBRATE_CACHE to a folder.")

    def load(self) -> Calibration | None:
        for path in self._places():
            try:
                profile = format.read(path)
            except FileNotFoundError:
                continue
            except BadFile as error:
                if isinstance(error.__cause__, NotADirectoryError):
                    continue  # nothing is there; saving will say so if it matters
                self._warn(f"ignoring the profile {path}: {error}.")
                return None
            # The path holds only hashes of the device and the check, so compare them in full.
            if (profile.device, profile.check) == (self._device, self._check):
                return profile.calibration
        return None

    def save(self, calibration: Calibration) -> None:
        if self._path is None:
            return
        if format.is_newer(self._path):
            self._warn(f"not replacing the profile {self._path}: a newer release wrote it.")
            return
        profile = format.Profile(self._device, self._project, self._check, calibration)
        try:
            write_document(self._path, profile.document())
        except OSError as error:
            self._warn(f"cannot write the profile {self._path}: {error.strerror}.")

    def drop(self) -> None:
        """Delete the cache's file, unless a newer release wrote it. Never raises."""
        with suppress(OSError):
            if self._path and not format.is_newer(self._path):
                self._path.unlink()

    def _places(self) -> Iterator[Path]:
        if self._path:
            yield self._path
        if self._committed:
            for project in (None, self._project):
                yield self._committed / format.relative_path(self._device, self._check, project)

    def _warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            warn(message)
