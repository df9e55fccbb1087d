"""zlib lets other threads run while it compresses. The re module does not while it searches."""

import os
import re
import sys
import zlib

import pytest

import calibrate


def test_compress_releases_the_gil(overlap):
    for trial in overlap.releases_gil(size=(1, 1 << 26)):
        trial.call(zlib.compress, os.urandom(trial.size))


@pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="there is no GIL")
def test_a_search_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.releases_gil(size=(1, 1 << 28)):
            trial.call(re.compile(r"\d+x").search, "a" * trial.size)
