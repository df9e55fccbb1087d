"""The plugin's options. Each is a flag, a variable and an ini key, in that order of precedence."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Final

import pytest

from calibrate._errors import UsageError
from calibrate._surroundings import parse_lock, parse_switch

# Name, the flag's value (None for a switch), and help.
_OPTIONS = (
    ("failure", "error|skip", "what a calibration failure is (default: error, exit status 75)"),
    ("refresh", None, "ignore stored profiles and measure them again"),
    ("cache", "DIR", "the folder that profiles are written to (default: the user's cache)"),
    ("json", "FILE", "write every check's report to FILE"),
    ("only", None, "run just the tests that use `overlap`, save their profiles and skip them"),
    ("lock", "SECONDS|off", "how long a check waits for its turn on the device (default: 300)"),
)
_BOOL: Final = "bool"


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("calibrate", "proving that a read does not wait")
    for name, metavar, text in _OPTIONS:
        if metavar:
            group.addoption(f"--calibrate-{name}", metavar=metavar, help=text)
        else:
            group.addoption(f"--calibrate-{name}", action="store_const", const="on", help=text)
        parser.addini(
            f"calibrate_{name}", text, None if metavar else _BOOL, "" if metavar else False
        )


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        try:
            self.refresh = parse_switch(*self._lookup("refresh"))
            self.only = parse_switch(*self._lookup("only"))
            self.lock_seconds = parse_lock(*self._lookup("lock"))
            source, failure = self._lookup("failure")
            if failure not in ("", "error", "skip"):
                raise UsageError(f"{source} must be 'error' or 'skip', not {failure!r}.")
        except (ValueError, TypeError) as error:
            raise pytest.UsageError(f"calibrate: {error}") from None
        self.skip_failures = failure == "skip"
        self.cache, self.json = self._path("cache"), self._path("json")

    def _lookup(self, name: str) -> tuple[str, str]:
        """Where the setting comes from, and its text."""
        flag, variable, key = (
            f"--calibrate-{name}",
            f"CALIBRATE_{name.upper()}",
            f"calibrate_{name}",
        )
        if given := self._config.getoption(flag):
            return flag, given
        if given := os.environ.get(variable):
            return variable, given
        return key, str(self._config.getini(key))

    def _path(self, name: str) -> Path | None:
        source, text = self._lookup(name)
        if not text:
            return None
        config = self._config
        from_ini = source == f"calibrate_{name}" and config.inipath
        base = (
            config.inipath.parent if from_ini and config.inipath else config.invocation_params.dir
        )
        return base / os.path.expanduser(text)


SETTINGS = pytest.StashKey[Settings]()
