"""Jobs on two hosts: network namespaces with names of their own, joined only to each other.

Run by `nox -s hosts`, as root.
"""

import json
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.ranks.conftest import launch

HERE, EXAMPLES = Path(__file__).parent, ROOT / "examples" / "ranks"
ADDRESSES = {"north": "10.77.0.1", "south": "10.77.0.2"}
LINK = "link0"
# Does for these hosts what ssh does for real ones.
SHELL = """#!/bin/sh
host=$1; shift
exec ip netns exec {prefix}$host unshare --uts --mount sh -c \\
    "hostname $host && mount --bind {folder}/$host.hosts /etc/hosts && exec $*"
"""


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder, prefix = tmp_path_factory.mktemp("hosts"), f"calibrate-{os.getpid()}-"
    with ExitStack() as undo:
        for host in ADDRESSES:
            ip(f"netns add {prefix}{host}")
            undo.callback(ip, f"netns delete {prefix}{host}")
        ip(f"link add {LINK} netns {prefix}north type veth peer {LINK} netns {prefix}south")
        for host, address in ADDRESSES.items():
            ip(f"-n {prefix}{host} address add {address}/24 dev {LINK}")
            for device in (LINK, "lo"):
                ip(f"-n {prefix}{host} link set {device} up")
            # As on Debian, a host's own name is a loopback address.
            names = ADDRESSES | {host: "127.0.1.1", "localhost": "127.0.0.1"}
            (folder / f"{host}.hosts").write_text("".join(f"{a} {n}\n" for n, a in names.items()))
        script = folder / "shell"
        script.write_text(SHELL.format(prefix=prefix, folder=folder))
        script.chmod(0o755)
        yield script


@pytest.fixture
def over_mpi(shell, tmp_path):
    mpiexec = [Path(sysconfig.get_path("scripts"), "mpiexec"), "-n", 2, "-hosts", "north,south"]
    mpiexec += ["-iface", LINK, "-launcher", "rsh", "-launcher-exec", shell]
    network = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": LINK}
    return lambda *arguments: launch(
        [shell, "north", *mpiexec, sys.executable, *arguments], tmp_path, network
    )


@pytest.fixture
def over_gloo(shell, tmp_path):
    job = {"MASTER_ADDR": ADDRESSES["north"], "MASTER_PORT": "29500", "WORLD_SIZE": "2"}

    def run(*arguments):
        def on(rank, host):
            network = job | {"RANK": str(rank), "GLOO_SOCKET_IFNAME": LINK}
            return launch([shell, host, sys.executable, *arguments], tmp_path, network)

        with ThreadPoolExecutor() as pool:
            return list(pool.map(on, range(2), ADDRESSES))

    return run


def assert_the_halo_verdicts(folder, *jobs):
    output = "".join(job.stdout for job in jobs)
    assert not any(job.returncode for job in jobs), output
    assert output.count("checks: 1 pass, 1 violation, 1 wrong result") == 1
    first, second = ((folder / f"{rank}.json").read_text() for rank in (0, 1))
    assert json.loads(first) == json.loads(second)
    assert not any(host in first for host in ADDRESSES)


def test_mpi_sees_two_hosts(over_mpi):
    job = over_mpi("-m", "mpi4py.bench", "helloworld")
    assert "process 0 of 2 on north" in job.stdout
    assert "process 1 of 2 on south" in job.stdout


def test_the_mpi_example(over_mpi, tmp_path):
    job = over_mpi("-m", "pytest", EXAMPLES / "halo_mpi.py", "--calibrate-json={rank}.json")
    assert_the_halo_verdicts(tmp_path, job)


def test_one_hosts_failure_outranks_a_calibration_failure(over_mpi):
    names = ("test_cannot_calibrate", "test_fails_on_one_rank")
    job = over_mpi("-m", "pytest", *(f"{HERE}/on_two_mpi_ranks.py::{name}" for name in names))
    assert job.returncode == 1, job.stdout
    assert "1 calibration failure" in job.stdout


def test_the_gloo_example(over_gloo, tmp_path):
    jobs = over_gloo("-m", "pytest", EXAMPLES / "halo_gloo.py", "--calibrate-json={rank}.json")
    assert_the_halo_verdicts(tmp_path, *jobs)


def test_a_side_channel_that_cannot_connect_names_the_variable(over_gloo, tmp_path):
    # As under NCCL: the user's own group works, though gloo has not been told of the link.
    (script := tmp_path / "untold.py").write_text("""
import os, torch.distributed as dist
from calibrate._ranks import torch as ours
ours._CONNECTION_SECONDS = 1
dist.init_process_group("gloo")
del os.environ["GLOO_SOCKET_IFNAME"]
ours.GlooChannel(dist.group.WORLD).open(60)
""")
    assert "set GLOO_SOCKET_IFNAME" in "".join(job.stdout for job in over_gloo(script))
