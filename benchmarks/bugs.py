"""Public bugs, each in a release that has it and in one that does not. Installs both from PyPI.

python -m benchmarks.bugs [RUNS [PACKAGE ...]]

Each check has a fresh process, since a heap that has grown hides what growing it costs.
"""

from __future__ import annotations

import asyncio
import collections
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import calibrate
from calibrate._support.times import duration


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


def sentry(check: calibrate.Check) -> None:
    from sentry_sdk.session import Session
    from sentry_sdk.sessions import SessionFlusher

    for trial in check:
        flusher = SessionFlusher(bool, flush_interval=trial.seconds)
        flusher.add_session(Session(release="1"))
        trial.call(lambda each: (each.kill(), each._thread.join()), flusher)


def opentelemetry(check: calibrate.Check) -> None:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

    class SlowExporter(SpanExporter):
        """Takes three times as long as the span says that the flush may."""

        def export(self, spans: Any) -> None:
            time.sleep(3 * spans[0].attributes["timeout"])

    logging.disable()  # each timeout is a warning
    provider, processor = TracerProvider(), BatchSpanProcessor(SlowExporter())
    provider.add_span_processor(processor)
    for trial in check:
        provider.get_tracer("").start_span("", attributes={"timeout": trial.seconds}).end()
        trial.call(processor.force_flush, 1000 * trial.seconds)
        processor.force_flush()


def redis(check: calibrate.Check) -> None:
    from redis.asyncio import BlockingConnectionPool, Connection

    class SlowConnection(Connection):
        """Takes the place of a distant server."""

        def __init__(self, seconds: float) -> None:
            super().__init__()
            self.seconds = seconds

        async def connect(self) -> None:
            await asyncio.sleep(self.seconds)

        async def can_read_destructive(self) -> bool:
            return False

    async def main() -> None:
        for trial in check:
            pool = BlockingConnectionPool(connection_class=SlowConnection, seconds=trial.seconds)
            await trial.at_once(*[partial(pool.get_connection, "PING")] * 6)

    asyncio.run(main())


def wait_for(check: calibrate.Check) -> None:
    from wait_for import wait_for

    for trial in check:
        keywords = {"timeout": trial.seconds, "delay": 0.01, "expo": True, "silent_failure": True}
        trial.call(wait_for, bool, **keywords)


def kiota(check: calibrate.Check) -> None:
    import httpx
    from kiota_http.middleware import RetryHandler
    from kiota_http.middleware.options import RetryHandlerOption

    def busy_at_first(request: httpx.Request) -> httpx.Response:
        return httpx.Response(200 if "Retry-Attempt" in request.headers else 503)

    async def main() -> None:
        handler, server = RetryHandler(RetryHandlerOption(0)), httpx.MockTransport(busy_at_first)
        for trial in check:
            request = httpx.Request("GET", "http://localhost/")
            assert (await trial.call(handler.send, request, server)).status_code == 200

    asyncio.run(main())


def mpd(check: calibrate.Check) -> None:
    vars(collections)["Callable"] = Callable  # where 1.0.0 still looks for it
    from mpd import MPDClient

    def serve(listener: socket.socket) -> None:
        """Takes the place of the daemon, which answers `idle` only when `noidle` ends it."""
        with listener.accept()[0] as peer:
            peer.sendall(b"OK MPD 0.21.0\n")
            for line in peer.makefile("rb"):
                peer.sendall(b"OK\n" * (line == b"noidle\n"))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        client = MPDClient()
        client.connect(*listener.getsockname())
        for trial in check:
            trial.call(lambda: (client.send_idle(), client.noidle()))


SIZED = {"size": (1, 1 << 20)}
# Package: what is called, the claim, the release with the bug, and the one without.
BUGS = {
    # The fixed release still holds the GIL for over 10 ms, while a large buffer grows.
    "isal": (isal, partial(calibrate.releases_gil, **SIZED, within=0.05), "1.1.0", "1.2.0"),
    "crc32c": (crc32c, partial(calibrate.releases_gil, **SIZED), "2.4.1", "2.5"),
    "OpenEXR": (openexr, partial(calibrate.releases_gil, **SIZED), "3.4.4", "3.4.6"),
    # The fixed release still copies the message on the loop, which is slow for one of over 2 MiB.
    "aiohttp": (aiohttp, partial(calibrate.does_not_block_loop, size=(1, 65536)), "3.8.6", "3.9.5"),
    "literalai": (literalai, partial(calibrate.waits, **SIZED), "0.0.601", "0.0.602"),
    "sentry-sdk": (sentry, calibrate.is_prompt, "2.32.0", "2.33.0"),
    "opentelemetry-sdk": (opentelemetry, calibrate.times_out, "1.34.0", "1.33.1"),
    "redis": (redis, calibrate.runs_concurrently, "5.0.1", "5.0.2"),
    "wait-for": (wait_for, calibrate.times_out, "1.2.0", "2.0"),
    "microsoft-kiota-http": (kiota, calibrate.does_not_block_loop, "1.9.4", "1.9.5"),
    "python-mpd2": (mpd, partial(calibrate.is_prompt, within=0.02), "1.0.0", "1.1.0"),
}


def check_installed(package: str) -> None:
    body, claim, *_ = BUGS[package]
    check, began = claim(package, cache=False), time.perf_counter_ns()
    with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
        body(check)
    report = check.report
    print(report, file=sys.stderr)
    print(json.dumps([report.cause or report.verdict, time.perf_counter_ns() - began]))


def check_release(package: str, version: str, runs: int, expected: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--target", folder]
        deps = ["--no-deps"] * (package == "OpenEXR")  # it would bring another numpy
        subprocess.run([*pip, *deps, f"{package}=={version}"], check=True)
        script = f"from benchmarks.bugs import *; check_installed({package!r})"
        command, environment = [sys.executable, "-c", script], os.environ | {"PYTHONPATH": folder}
        found = []
        for _ in range(runs):
            ended = subprocess.run(command, env=environment, capture_output=True, text=True)
            found.append(json.loads(ended.stdout or '["crashed", 0]'))
            if found[-1][0] != expected:
                print(ended.stderr)
    endings, times = zip(*found)
    print(f"{package} {version}: {dict(Counter(endings))}, {duration(median(times))}", flush=True)


def main(runs: int, packages: list[str]) -> None:
    for package in packages or BUGS:
        _, _, broken, fixed = BUGS[package]
        check_release(package, broken, runs, "violation")
        check_release(package, fixed, runs, "pass")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:])
