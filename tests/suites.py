"""Sources of small test suites, on modelled devices, for the plugin and the command to run."""

import os

import pytest

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or named pipes")

HEADER = """
import os, pytest, calibrate
from tests.model import Device
SIZE = (1, 1 << 20)
"""

PASSES = """
def test_passes(overlap):
    Device().feed(overlap.does_not_wait(size=SIZE))
"""

VIOLATES = """
def test_violates(overlap):
    Device(waits=1).feed(overlap.does_not_wait(size=SIZE))
"""

CANNOT_CALIBRATE = """
def test_cannot_calibrate(overlap):
    Device(launch_share=1).feed(overlap.does_not_wait(size=SIZE))
"""

UNRELATED_FAILURE = """
def test_unrelated():
    assert 1 == 2
"""


def write(pytester, *tests):
    return pytester.makepyfile(test_suite=HEADER + "".join(tests))
