"""The CPU time that other processes spend on a call is found, and that of bystanders is not."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import pytest

import calibrate
from calibrate._measure.accounts import processes
from calibrate._support.times import MS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads every process's CPU clock")

SERVER = """
import sys, time
for line in sys.stdin:
    end = time.process_time() + float(line)
    while time.process_time() < end:
        pass
    print(flush=True)
"""


class Server:
    def __init__(self, stack):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", SERVER], **pipes)
        )
        stack.callback(self.process.kill)

    def compute(self, seconds, wait=True):
        print(seconds, file=self.process.stdin)
        return wait and self.process.stdout.readline()

    def end(self):
        self.process.communicate()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def spent(monkeypatch):
    """Gives the milliseconds that children spent on a call, on a host that seems crowded."""
    every_process = processes._cpu_by_process

    def only_ours():  # whatever else runs on this machine would make the test flake
        return {each: ns for each, ns in every_process().items() if processes._is_our_child(each)}

    monkeypatch.setattr(processes, "_cpu_by_process", only_ours)
    monkeypatch.setattr(processes, "_probe", lambda: time.sleep(0.5) or 2.0)
    others = processes.Processes()
    others.stretch()

    def spent(call):
        others.mark()
        call()
        return others.stretch().children_cpu_ns / MS

    return spent


@pytest.mark.parametrize("ends", [False, True])
def test_a_child_that_the_call_starts(stack, spent, ends):
    def call():
        child = Server(stack)
        child.compute(0.1)
        return ends and child.end()

    assert spent(call) >= 80  # ended children are counted in ticks


@pytest.mark.parametrize("ends", [False, True])
def test_a_server_is_counted_only_for_what_it_does_during_the_call(stack, spent, ends):
    server = Server(stack)
    server.compute(0.5)
    assert 80 <= spent(lambda: (server.compute(0.1), ends and server.end())) < 450


def test_a_process_that_is_always_busy_is_not_counted(stack, spent):
    bystander = Server(stack)
    bystander.compute(0)
    bystander.compute(600, wait=False)
    assert spent(lambda: time.sleep(0.5)) == 0


def test_a_server_that_is_not_our_child_is_counted_apart(stack, monkeypatch):
    server, every_process = Server(stack), processes._cpu_by_process
    pid = server.process.pid
    server.compute(0)
    monkeypatch.setattr(processes, "_cpu_by_process", lambda: {pid: every_process()[pid]})
    monkeypatch.setattr(processes, "_is_our_child", lambda process: False)
    monkeypatch.setattr(processes, "_probe", lambda: time.sleep(0.5) or 2.0)
    others = processes.Processes()
    others.stretch()
    others.mark()
    server.compute(0.1)
    stretch = others.stretch()
    assert (stretch.children_cpu_ns, stretch.servers_cpu_ns >= 80 * MS) == (0, True)


def test_another_programs_process_is_seen_but_is_not_ours():
    assert os.getppid() in processes._cpu_by_process() or os.getppid() == 0
    assert not processes._is_our_child(os.getppid())


def test_looking_at_a_child_leaves_its_status_for_its_owner():
    with subprocess.Popen([sys.executable, "-c", "raise SystemExit(3)"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert processes._is_our_child(child.pid)
    assert child.returncode == 3


@pytest.mark.parametrize("claim", [calibrate.times_out, calibrate.is_prompt])
def test_a_call_over_its_bound_is_recorded_with_what_its_server_spent(stack, spent, claim):
    server = Server(stack)
    check = claim("server", within=0.01, trials=1, max_trials=7, cache=False, lock=False)
    with suppress(calibrate.CalibrationError, calibrate.OrderingViolation):
        for trial in check:
            trial.call(lambda _: server.compute(0.1), trial.seconds)
    seen = [each["by_rank"][0] for each in check.report.to_dict()["observations"]]
    assert max(each.get("children_cpu_ns", 0) for each in seen) >= 80 * MS
