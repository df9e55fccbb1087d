import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.conftest import ROOT

PLUGIN_ONLY = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "calibrate._plugin.hooks"}
LOCAL_ONLY = {
    "UCX_TLS": "self,sm",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}


def launch(command, cwd, network=LOCAL_ONLY):
    environment = os.environ | PLUGIN_ONLY | network | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


@pytest.fixture
def mpiexec(tmp_path):
    pytest.importorskip("mpi4py")
    program = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
    if not program:
        pytest.skip("no mpiexec")
    return lambda ranks, *arguments: launch(
        [program, "-n", ranks, sys.executable, "-m", "pytest", *arguments], tmp_path
    )


@pytest.fixture
def torchrun(tmp_path):
    pytest.importorskip("torch")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    return lambda ranks, *arguments: launch(
        [*launcher, f"--nproc-per-node={ranks}", "-m", "pytest", *arguments], tmp_path
    )
