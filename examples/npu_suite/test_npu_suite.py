"""A suite shaped like hw-native-sys/simpler's still tells a calibration failure from a violation.

Start at ci.sh. This file is no part of that suite: it runs the job on three runtimes.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("fault", "status", "verdict"),
    [("", 0, "pass"), ("read-waits", 1, "violation"), ("launch-blocks", 75, "calibration-failure")],
)
def test_the_jobs_status(tmp_path, fault, status, verdict):
    if not shutil.which("c++"):
        pytest.skip("no C++ compiler")
    suite = shutil.copytree(Path(__file__).parent, tmp_path / "suite")
    settings = {
        "NPU_FAULT": fault,
        "PYTHON": sys.executable,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # other plugins would only slow each child's start
        "PYTEST_PLUGINS": "calibrate._plugin.hooks",
        "TMPDIR": str(tmp_path),
        "CALIBRATE_CACHE": str(tmp_path / "cache"),
    }
    assert subprocess.run(["sh", suite / "ci.sh"], env=os.environ | settings).returncode == status
    runs = [json.loads(path.read_text()) for path in tmp_path.glob("tmp.*/*.json")]
    assert len(runs) == 3  # the parent, and a child for each test
    assert [check["verdict"] for run in runs for check in run["checks"]] == [verdict]
