"""A long check shows its progress, on a terminal only. These checks are long in virtual time."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")

SLOW_READ = "Device(read=20e6, per_task=1e3)"
TEST = """
from tests.model import Device

def test_read(overlap):
    {device}.feed(overlap.does_not_wait(size=(1, 1 << 24), {keywords}))
"""
PROBE = f"""
import json, sys
from tests.model import Device
device = {SLOW_READ}
for line in sys.stdin:
    asked = json.loads(line)
    answer = device.answer(asked["size"], asked["idle"], asked["lead_ns"])
    print("CALIBRATE", json.dumps(answer), flush=True)
"""
RUN = ("calibrate", "run", "--size=1:16777216", "--", sys.executable, "-c", PROBE)


def output_of(*arguments, on_a_terminal):
    reader, writer = os.openpty() if on_a_terminal else os.pipe()
    with subprocess.Popen([sys.executable, "-m", *arguments], stdout=writer, stderr=writer) as run:
        os.close(writer)
        text = b""
        with suppress(OSError):  # how a terminal tells of its end
            while piece := os.read(reader, 4096):
                text += piece
    os.close(reader)
    assert run.returncode == 0, text
    return text.decode()


@pytest.mark.parametrize(
    ("flag", "on_a_terminal", "device", "is_shown"),
    [
        ("-v", True, SLOW_READ, True),
        ("-v", True, "Device()", False),
        ("-q", True, SLOW_READ, False),
        ("-v", False, SLOW_READ, False),
    ],
)
def test_under_pytest(project, flag, on_a_terminal, device, is_shown):
    project.makepyfile(TEST.format(device=device, keywords=""))
    text = output_of("pytest", flag, "--color=no", on_a_terminal=on_a_terminal)
    assert ("of 20 clean" in text) == is_shown
    assert (" \rPASSED" in text) == is_shown  # the line was wiped


@pytest.mark.parametrize("on_a_terminal", [False, True])
def test_in_calibrate_run(project, on_a_terminal):
    assert ("of 20 clean" in output_of(*RUN, on_a_terminal=on_a_terminal)) == on_a_terminal


def test_a_pass_near_its_time_limit_is_told_so_below_the_table(project):
    project.makepyfile(TEST.format(device=SLOW_READ, keywords="time_limit=8"))
    assert "close to its time limit" in output_of("pytest", on_a_terminal=False)
