"""Whatever does the work is seen to wait for a core, when it shares one with a busy process."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from calibrate._measure.accounts.runqueue import RunQueue
from calibrate._measure.accounts.workers import Workers
from calibrate._runtimes import adapt, host
from calibrate.successors import on_thread

pytestmark = pytest.mark.skipif(not RunQueue().is_known, reason="needs run-queue times")

SPIN = "print(flush=True)\nwhile True: pass"


def own_thread(stack):
    on_thread(1).result()
    return lambda: on_thread(30_000)


def pool_of_threads(stack):
    pool = stack.enter_context(ThreadPoolExecutor(1))
    return lambda: on_thread(30_000, pool)


def pool_of_processes(stack):
    pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
    pool.submit(int).result()
    return lambda: pool.submit(exec, "for _ in range(5_000_000): pass")


def thread_for_one_launch(stack):
    def launch():
        thread = threading.Thread(target=host.work, args=[30_000])
        thread.start()
        return thread

    return launch


def process_for_one_launch(stack):
    return lambda: subprocess.Popen([sys.executable, "-c", "for _ in range(3_000_000): pass"])


@pytest.mark.parametrize(
    ("kind", "done"),
    [
        (own_thread, None),
        (pool_of_threads, None),
        (pool_of_processes, None),
        (thread_for_one_launch, None),
        (process_for_one_launch, None),
        (process_for_one_launch, lambda process: process.poll() is not None),
    ],
)
def test_the_works_wait_for_a_core_is_seen(kind, done):
    cores, workers = os.sched_getaffinity(0), Workers()
    with ExitStack() as stack:
        stack.callback(workers.close)
        launch = kind(stack)
        workers.survey()
        rival = stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN], stdout=-1))
        stack.callback(rival.kill)
        rival.stdout.readline()

        # A thread or process that is made from here on inherits the one core.
        children = [each.pid for each in multiprocessing.active_children()]
        for each in [*(thread.native_id for thread in threading.enumerate()), *children]:
            os.sched_setaffinity(each, [min(cores)])
            stack.callback(os.sched_setaffinity, each, cores)
        os.sched_setaffinity(rival.pid, [min(cores)])

        for _ in range(2):  # the first shows which of many threads does the work
            handle = adapt(launch(), done)
            workers.begin(handle)
            while not handle.done():
                workers.mark()
                threading.Event().wait(0.002)
            handle.wait()
            share = workers.end()
        assert share > 0.2
