"""Starts real jobs on local ranks."""

import json
from pathlib import Path

import pytest

from calibrate._device.differences import differences
from tests.conftest import ROOT

HERE = Path(__file__).parent
TWO = HERE / "on_two_mpi_ranks.py"


@pytest.mark.parametrize(("launcher", "example"), [("mpiexec", "mpi"), ("torchrun", "gloo")])
def test_the_halo_examples(request, tmp_path, launcher, example):
    path = ROOT / "examples" / "ranks" / f"halo_{example}.py"
    job = request.getfixturevalue(launcher)(2, path, "--calibrate-json={rank}.json")
    assert job.returncode == 0, job.stdout
    assert job.stdout.count("checks: 1 pass, 1 violation, 1 wrong result") == 1
    assert "not matched" not in job.stdout
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second


def test_agreement_on_four_ranks(mpiexec):
    job = mpiexec(4, HERE / "on_four_mpi_ranks.py")
    assert job.returncode == 0, job.stdout


def test_agreement_over_gloo(torchrun):
    job = torchrun(2, HERE / "on_torch_ranks.py", "-k", "gloo")
    assert job.returncode == 0, job.stdout


@pytest.mark.gpu
def test_agreement_beside_nccl(torchrun):
    if pytest.importorskip("torch").cuda.device_count() < 2:
        pytest.skip("needs two CUDA devices")
    job = torchrun(2, HERE / "on_torch_ranks.py", "-k", "nccl")
    assert job.returncode == 0, job.stdout


@pytest.mark.parametrize(
    ("tests", "status"),
    [
        ("unpolled or returns_early", 0),
        ("cannot_calibrate", 75),
        ("cannot_calibrate or fails_on_one_rank", 1),
    ],
)
def test_the_jobs_exit_status(mpiexec, tests, status):
    job = mpiexec(2, TWO, "-k", tests)
    assert job.returncode == status, job.stdout


def test_a_stuck_rank_fails_the_test_on_every_rank_and_the_job_goes_on(mpiexec):
    job = mpiexec(2, TWO, "-k", "sticks or unpolled")
    assert job.returncode == 1, job.stdout
    assert "hung on rank 1" in job.stdout
    assert "time.sleep(600)" in job.stdout
    assert job.stdout.count("1 failed, 1 passed") == 2


def test_a_rank_stuck_in_native_code_prints_its_stack_and_aborts_the_job(mpiexec):
    job = mpiexec(2, TWO, "-k", "never_receives")
    assert job.returncode == 1, job.stdout
    assert "rank 1 is aborting the job" in job.stdout
    assert "in test_never_receives" in job.stdout


def test_settings_are_grouped_cut_and_made_harmless():
    ranks = [{"A": "same", "B": value} for value in ("x", "\x1b" + "y" * 99, "x", "x", "")]
    assert differences(ranks) == {"B": rf"ranks 0,2-3 x, rank 1 \x1b{'y' * 53}..., rank 4 empty"}
