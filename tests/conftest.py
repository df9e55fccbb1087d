import os
from contextlib import suppress
from pathlib import Path

import pytest

from calibrate._support import runner

with suppress(ImportError):  # `pytest -m gpu` does without the test extras
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        deadline=None,
        database=None,
        max_examples=60,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """No test sees the user's settings or cache, or queues behind another run's checks."""
    for name in [name for name in os.environ if name.startswith("CALIBRATE_")]:
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CALIBRATE_CACHE", str(folder))
    monkeypatch.setenv("CALIBRATE_LOCK", "off")
    return folder


@pytest.fixture(autouse=True)
def unfollowed(monkeypatch):
    """These tests leave loops early and expect every verdict, so this run does not judge them."""
    for name in ("activators", "followers", "savers", "terminals"):
        monkeypatch.setattr(runner, name, [])


@pytest.fixture
def project(pytester, monkeypatch):
    """A pytester whose tests can import the model, and load only the plugins that they ask for."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "calibrate._plugin.hooks")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    pytester.makeini("[pytest]")
    return pytester
