"""The suite's own scheduler, which knows nothing of calibrate.

A device's state outlives a test, so each gets a fresh pytest. The children are given none of the
parent's flags, and any status of theirs but 0 becomes 1.
"""

import os
import subprocess
import sys


def pytest_runtestloop(session):
    if "NPU_CHILD" in os.environ:
        return None
    for item in session.items:
        command = [sys.executable, "-m", "pytest", item.nodeid]
        if subprocess.run(command, env=os.environ | {"NPU_CHILD": "1"}).returncode:
            session.testsfailed += 1
    return True
