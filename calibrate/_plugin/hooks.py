"""The plugin's entry point: its options and its fixture. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import pytest

from calibrate._support import runner

if TYPE_CHECKING:
    from calibrate._check.overlap import Overlap

_FOLLOWING = "calibrate-following"
# Name, the flag's value (None for a switch), and help.
_OPTIONS = (
    ("failure", "error|skip", "what a calibration failure is (default: error, exit status 75)"),
    ("refresh", None, "ignore stored profiles and measure them again"),
    ("cache", "DIR", "the folder that profiles are written to (default: the user's cache)"),
    ("json", "FILE", "write every check's report to FILE, which may hold {rank} and {pid}"),
    ("only", None, "run just the tests that use `overlap`, save their profiles and skip them"),
    ("lock", "SECONDS|off", "how long a check waits for its turn on the device (default: 300)"),
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("calibrate", "proving that a read does not wait")
    for name, metavar, text in _OPTIONS:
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
    except (ValueError, TypeError) as error:
        raise pytest.UsageError(f"calibrate: {key}: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    runner.activators.append(partial(_activate, config))
    config.add_cleanup(runner.activators.pop)  # type: ignore[arg-type]
    # xdist's controller makes no check of its own, but must follow its workers'.
    distributes = getattr(config.option, "dist", "no") != "no"
    # pytester unloads whatever its runs import, which would leave two copies of our modules.
    nests = config.pluginmanager.has_plugin("pytester")
    if distributes or nests or any(lookup(config, name)[1] for name, _, _ in _OPTIONS):
        _activate(config)

    # Capture is off just now, and a rank that aborts the job must be heard through it.
    with suppress(OSError, ValueError, AttributeError):
        outer, runner.stderr = runner.stderr, os.dup(sys.stderr.fileno())
        config.add_cleanup(partial(os.close, runner.stderr))
        config.add_cleanup(partial(setattr, runner, "stderr", outer))


def _activate(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin(_FOLLOWING):
        from calibrate._plugin.following import Following
        from calibrate._plugin.keeper import Keeper
        from calibrate._plugin.session import Session
        from calibrate._plugin.settings import SETTINGS, Settings

        config.stash[SETTINGS] = settings = Settings(config)
        keeper = Keeper(config, settings.json)
        config.pluginmanager.register(keeper, "calibrate-keeper")
        config.pluginmanager.register(Session(config, keeper), "calibrate-session")
        config.pluginmanager.register(Following(config, keeper), _FOLLOWING)


def pytest_collection_finish(session: pytest.Session) -> None:
    # pytest-forked makes each check in a child, which cannot activate the plugin in its parent.
    forked = getattr(session.config.option, "forked", None)
    if forked or (forked is False and any(i.get_closest_marker("forked") for i in session.items)):
        _activate(session.config)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Reached if the test raised nothing. Here, since the test itself may activate the plugin."""
    __tracebackhide__ = True
    if following := item.config.pluginmanager.get_plugin(_FOLLOWING):
        following.require_complete(item)


@pytest.fixture
def overlap(request: pytest.FixtureRequest) -> Overlap:
    """Make calibrated checks: `for trial in overlap.does_not_wait(size=(1, 8192)): ...`."""
    from calibrate._plugin.following import overlap_for

    _activate(request.config)
    return overlap_for(request.node)
