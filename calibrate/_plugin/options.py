"""The plugin's options: how they are declared, and where a value comes from."""

from __future__ import annotations

import os
from typing import Any

import pytest

# Each option's name, metavar (None for a switch) and help.
OPTIONS = (
    ("failure", "error|skip", "what a calibration failure is (default: error, exit status 75)"),
    ("refresh", None, "ignore stored profiles and measure them again"),
    ("cache", "DIR", "the folder that profiles are written to (default: the user's cache)"),
    ("json", "FILE", "write every check's report to FILE, which may hold {rank} and {pid}"),
    ("only", None, "run just the tests that use `overlap`, save their profiles and skip them"),
    (
        "lock",
        "SECONDS|off",
        "how long a check waits for its turn on the device (default: 300 on an accelerator or a"
        " labelled device, and otherwise off)",
    ),
)
_OF_SEVERAL_TYPES = ("lock", "refresh", "only")  # in TOML: 30 or "off", and true or "on"


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("calibrate", "proving claims about timing (calibrate)")
    for name, metavar, text in OPTIONS:
        if metavar:
            group.addoption(f"--calibrate-{name}", metavar=metavar, help=text)
            parser.addini(f"calibrate_{name}", text)
        else:
            group.addoption(f"--calibrate-{name}", action="store_const", const="on", help=text)
            parser.addini(f"calibrate_{name}", text, "bool", False)


def lookup(config: pytest.Config, name: str) -> tuple[str, str]:
    """Where a setting comes from, and its text. A flag beats a variable beats an ini key."""
    flag, variable, key = f"--calibrate-{name}", f"CALIBRATE_{name.upper()}", f"calibrate_{name}"
    if given := config.getoption(flag):
        return flag, given
    if given := os.environ.get(variable):
        return variable, given
    try:
        return key, str(config.getini(key) or "")
    except (ValueError, TypeError, pytest.UsageError) as error:
        if name in _OF_SEVERAL_TYPES and key in (table := _native_toml(config)):
            return key, str(table[key])
        raise pytest.UsageError(f"calibrate: {key}: {error}") from None


def _native_toml(config: pytest.Config) -> dict[str, Any]:
    """Read pytest 9's own TOML table, where `getini` refuses all but a key's declared type."""
    from calibrate._support.toml import loads

    if not (config.inipath and config.inipath.suffix == ".toml"):
        return {}
    tables = loads(config.inipath.read_text(encoding="utf-8"))
    return dict(tables.get("tool", tables).get("pytest", {}))
