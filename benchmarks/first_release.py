"""Two quick passes, side by side with release 0.1, which had no watchdog. Needs the git history.

python -m benchmarks.first_release [RUNS]
"""

from __future__ import annotations

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import calibrate

_RELEASE = "04f82e0"
_ROOT = Path(__file__).parent.parent


def sized(pool: ThreadPoolExecutor) -> None:
    for trial in calibrate.does_not_wait("sized", size=(1, 1 << 20), cache=False):
        with trial.during(calibrate.successors.on_thread(trial.size, pool)):
            pass


def gated(pool: ThreadPoolExecutor) -> None:
    for trial in calibrate.does_not_wait("gated", gated=True, cache=False):
        gate = threading.Event()
        trial.hold(gate.set)
        with trial.during(pool.submit(gate.wait)):
            pass


CHECKS = {"sized": sized, "gated": gated}


def serve() -> None:
    """Runs the check that each line names, and prints how long it took."""
    with ThreadPoolExecutor(1) as pool:
        for line in sys.stdin:
            began = time.perf_counter()
            CHECKS[line.strip()](pool)
            print(time.perf_counter() - began, flush=True)


def main(runs: int = 200) -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        archive = subprocess.check_output(["git", "archive", _RELEASE, "calibrate"], cwd=_ROOT)
        stack.enter_context(tarfile.open(fileobj=io.BytesIO(archive))).extractall(folder)
        command, pipes = [sys.executable, __file__, "serve"], {"stdin": -1, "stdout": -1}
        servers = [
            stack.enter_context(
                subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}, text=True, **pipes)
            )
            for path in (folder, str(_ROOT))
        ]

        def seconds(server: subprocess.Popen[str], name: str) -> float:
            print(name, file=server.stdin, flush=True)
            return float(server.stdout.readline())

        for name in CHECKS:
            # In turns, since the host's speed drifts.
            pairs = [[seconds(server, name) for server in servers] for _ in range(runs)]
            then, now = (1e3 * median(each) for each in zip(*pairs))
            print(f"{name}: {now:.1f} ms against {then:.1f} ms, or {now / then:.2f} times as long")


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["serve"] else main(*map(int, sys.argv[1:]))
