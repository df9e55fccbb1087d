"""Public bugs, each in a release that has it and in one that does not. Installs both from PyPI.

python -m benchmarks.bugs [RUNS [PACKAGE ...]]
"""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from statistics import median

import numpy as np

import calibrate
from calibrate._support.text import duration


def isal(check: calibrate.Check) -> None:
    from isal import isal_zlib

    for trial in check:
        trial.call(isal_zlib.compress, os.urandom(64 * trial.size))


def crc32c(check: calibrate.Check) -> None:
    import crc32c

    data = memoryview(b"x" * (1 << 30))
    for trial in check:
        trial.call(crc32c.crc32c, data[: 1024 * trial.size])


def openexr(check: calibrate.Check) -> None:
    import OpenEXR

    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    with tempfile.TemporaryDirectory() as folder:
        for trial in check:
            pixels = np.random.default_rng(0).random((trial.size // 64 + 1, 256), np.float32)
            trial.call(OpenEXR.File(dict(header), {"Z": pixels}).write, f"{folder}/image.exr")


def aiohttp(check: calibrate.Check) -> None:
    from aiohttp.http_websocket import WebSocketWriter

    class Peer:
        """Takes the frames in place of a socket."""

        def write(self, data: bytes) -> None: ...
        async def _drain_helper(self) -> None: ...
        def is_closing(self) -> bool:
            return False

    async def main() -> None:
        writer = WebSocketWriter(Peer(), Peer(), compress=15)
        for trial in check:
            await trial.call(writer.send, os.urandom(32 * trial.size), True)

    asyncio.run(main())


def literalai(check: calibrate.Check) -> None:
    from literalai.event_processor import EventProcessor

    class Server:
        """Takes the events in place of the API, as slowly as each one asks."""

        def send_steps(self, batch: list[tuple[int, Future[None]]]) -> bool:
            for microseconds, sent in batch:
                time.sleep(microseconds / 1e6)
                sent.set_result(None)
            return True

    processor = EventProcessor(Server(), batch_size=1)
    for trial in check:
        sent = Future[None]()
        processor.add_event((trial.size, sent))
        with trial.during(sent):
            processor.flush()


# Package: what is called, the claim, the release with the bug, and the one without.
BUGS = {
    "isal": (isal, calibrate.releases_gil, "1.1.0", "1.2.0"),
    "crc32c": (crc32c, calibrate.releases_gil, "2.4.1", "2.5"),
    "OpenEXR": (openexr, calibrate.releases_gil, "3.4.4", "3.4.6"),
    "aiohttp": (aiohttp, calibrate.does_not_block_loop, "3.8.6", "3.9.5"),
    "literalai": (literalai, calibrate.waits, "0.0.601", "0.0.602"),
}


def check_installed(package: str, runs: int) -> None:
    body, claim, *_ = BUGS[package]
    endings, times = Counter[str](), []
    for _ in range(runs):
        check = claim(package, size=(1, 1 << 20), cache=False)
        began = time.perf_counter_ns()
        with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
            body(check)
        times.append(time.perf_counter_ns() - began)
        endings[check.report.cause or check.report.verdict] += 1
    print(dict(endings), duration(median(times)), f"share {check.report.share or 0:.0%}")


def main(runs: int, packages: list[str]) -> None:
    for package in packages or BUGS:
        _, _, *versions = BUGS[package]
        for version in versions:
            with tempfile.TemporaryDirectory() as folder:
                pip = [sys.executable, "-m", "pip", "install", "-qq", "--target", folder]
                deps = [] if package in ("aiohttp", "literalai") else ["--no-deps"]
                subprocess.run([*pip, *deps, f"{package}=={version}"], check=True)
                print(package, version, end=": ", flush=True)
                script = f"from benchmarks.bugs import *; check_installed({package!r}, {runs})"
                environment = os.environ | {"PYTHONPATH": folder}
                subprocess.run([sys.executable, "-c", script], env=environment, check=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:])
