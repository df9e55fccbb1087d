"""The plugin's settings, validated."""

from __future__ import annotations

import os
from pathlib import Path

import pytest

from calibrate._check.surroundings import parse_lock, parse_switch
from calibrate._model.errors import UsageError
from calibrate._plugin.options import lookup
from calibrate._support.files import why_not_an_output


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        try:
            self.refresh = parse_switch(*lookup(config, "refresh"))
            self.only = parse_switch(*lookup(config, "only"))
            self.lock_seconds = parse_lock(*lookup(config, "lock"))
            source, failure = lookup(config, "failure")
            if failure not in ("", "error", "skip"):
                raise UsageError(f"{source} must be 'error' or 'skip', not {failure!r}.")
        except UsageError as error:
            raise pytest.UsageError(f"calibrate: {error}") from None
        self.skip_failures = failure == "skip"
        cache, json = _path(config, "cache"), _path(config, "json")
        if json and (why := why_not_an_output(json)):
            source, text = lookup(config, "json")
            raise pytest.UsageError(f"calibrate: {source} takes a file's name, and {text!r} {why}.")
        self.cache = Path(cache) if cache else None
        self.json = json  # {rank} and {pid} are not yet filled in


def _path(config: pytest.Config, name: str) -> str | None:
    source, text = lookup(config, name)
    if not text:
        return None
    ini = config.inipath if source == f"calibrate_{name}" else None
    return os.path.join(
        ini.parent if ini else config.invocation_params.dir, os.path.expanduser(text)
    )


SETTINGS = pytest.StashKey[Settings]()
