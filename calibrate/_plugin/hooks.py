"""The plugin's entry point: its options and its fixture. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import pytest

from calibrate._plugin import options
from calibrate._support import runner

if TYPE_CHECKING:
    from calibrate._check.overlap import Overlap

_FOLLOWING = "calibrate-following"


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    runner.activators.append(partial(_activate, config))
    config.add_cleanup(runner.activators.pop)  # type: ignore[arg-type]
    # xdist's controller makes no check of its own, but must follow its workers'.
    distributes = getattr(config.option, "dist", "no") != "no"
    # pytester unloads whatever its runs import, so import our modules first, to avoid two copies.
    nests = config.pluginmanager.has_plugin("pytester")
    if distributes or nests or any(options.lookup(config, n)[1] for n, _, _ in options.OPTIONS):
        _activate(config)
    # Register now, since pytest-timeout sets a test's timer before the test can activate us.
    if hasattr(config.hook, "pytest_timeout_set_timer"):
        from calibrate._plugin.timeouts import TimerThread

        config.pluginmanager.register(timer := TimerThread(), "calibrate-timeouts")
        runner.timeout_pausers.append(timer.paused)
        config.add_cleanup(partial(runner.timeout_pausers.remove, timer.paused))

    # Copy stderr while capture is off, so that a rank that aborts the job can still say why.
    with suppress(OSError, ValueError, AttributeError):
        outer, runner.stderr = runner.stderr, os.dup(sys.stderr.fileno())
        config.add_cleanup(partial(os.close, runner.stderr))
        config.add_cleanup(partial(setattr, runner, "stderr", outer))
    runner.terminals.append(runner.Terminal(runner.stderr, True) if _is_watched(config) else None)
    config.add_cleanup(runner.terminals.pop)  # type: ignore[arg-type]


def _is_watched(config: pytest.Config) -> bool:
    """Whether to show progress: under `-v` on a terminal, but not in xdist's workers.

    They share one terminal, and would write over each other.
    """
    is_verbose = getattr(config.option, "verbose", 0) > 0 and not hasattr(config, "workerinput")
    return is_verbose and sys.stdout.isatty() and sys.stderr.isatty()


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
    """Fail a test that raised nothing but left a check incomplete.

    Not a hook of `Following`, which may be registered only once the test is running.
    """
    __tracebackhide__ = True
    if following := item.config.pluginmanager.get_plugin(_FOLLOWING):
        following.require_complete(item)


@pytest.fixture
def overlap(request: pytest.FixtureRequest) -> Overlap:
    """Make calibrated checks: `for trial in overlap.does_not_wait(size=(1, 8192)): ...`."""
    from calibrate._plugin.following import overlap_for

    _activate(request.config)
    return overlap_for(request.node)
