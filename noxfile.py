"""The project's tasks. `nox` alone runs the tests, the linter and the type checker."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import nox

nox.options.sessions = ["tests", "lint", "typecheck"]
nox.options.reuse_existing_virtualenvs = True

CALIBRATION_FAILURE = 75
# Pinned, because the tests need only gloo, and a CPU build of this release is enough.
TORCH = "torch==2.13.0"
MYPY = "mypy>=2.5,<3"
# Compiling all of these ahead would take longer than compiling the little that is imported.
EXTRAS = ".[test,search,opencl,jax,mlx,wgpu,mpi,dask]"
RUNTIMES = ("--no-compile", "-e", EXTRAS, "mpich", TORCH, MYPY)
BENCHMARKS = (
    "comparison",
    "rare_waits",
    "claims",
    "accelerators",
    "bugs",
    "costs",
    "planning",
    "error_rates",
    "accuracy",
    "search",
)
MATRIX = [
    nox.param(python, pytest, id=f"{python}-pytest{pytest}")
    for python in ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14")
    for pytest in (7, 8, 9)
    if (python, pytest) != ("3.9", 9)  # pytest 9 needs Python 3.10
    and (python, pytest) != ("3.14", 7)  # pytest 7 uses parts of `ast` that are gone
]
# Decisions in virtual time. They are the same on every Python, so only `tests` runs them.
MODELLED = ("tests/engine", "tests/claims/test_modelled.py", "tests/claims/test_injected.py")
# Checks on the real clock. They mostly sleep, but are quickest with a core each.
TIMED = (
    *("examples", "tests/measure", "tests/runtimes", "tests/ranks"),
    *("tests/check/test_neighbours.py", "tests/cli/test_probes.py", "tests/cli/test_command.py"),
    "tests/cli/test_injected_claims.py",
)
# On the real clock a bad host may rightly leave a check undecided. No other failure is run again.
RETRY_THE_UNDECIDED = ("--reruns=2", r"--only-rerun=^CalibrationError\b")
# What needs neither POSIX nor a heavy runtime.
PORTABLE = (
    *("tests/check", "tests/claims", "tests/measure", "tests/plugin", "tests/process"),
    *("tests/device", "tests/profiles", "tests/reporting", "examples"),
    *("-k", "not trio"),  # trio needs a socket call that Wine lacks
)


def calibrate_command(session: nox.Session, *arguments: str) -> None:
    """nox would turn exit status 75 into 1, and CI could no longer tell what to retry."""
    command = [os.path.join(session.bin, "calibrate"), *arguments]
    session.log(shlex.join(command))
    if status := os.spawnv(os.P_WAIT, command[0], command):
        sys.exit(status if status == CALIBRATION_FAILURE else 1)


def run_tests(session: nox.Session, *, without: tuple[str, ...] = (), **keywords: Any) -> None:
    if session.posargs:
        session.run("pytest", *session.posargs, **keywords)
        return
    ignored = [f"--ignore={path}" for path in (*TIMED, *without)]
    # Each file stays on one worker, since the watchdog's starts all of its runs at once.
    session.run("pytest", "tests", *ignored, "-n3", "--dist=loadfile", **keywords)
    session.run("pytest", *TIMED, *RETRY_THE_UNDECIDED, "-n2", "--dist=loadfile", **keywords)


@nox.session
def tests(session: nox.Session) -> None:
    """The tests and the examples, on every runtime that runs here."""
    session.install(*RUNTIMES)
    run_tests(session)


@nox.session(venv_backend="venv")  # virtualenv no longer makes environments for Python 3.9
@nox.parametrize("python,pytest", MATRIX)
def matrix(session: nox.Session, pytest: int) -> None:
    """The tests on each Python and pytest, without the heavy runtimes."""
    # An older wheel will do where the newest release would have to be compiled.
    session.install(
        "--no-compile", "--prefer-binary", "-e", ".[test,search]", f"pytest=={pytest}.*"
    )
    # With CI set, conftest.py would fail the tests that skip for those runtimes.
    run_tests(session, without=MODELLED, env={"CI": None})


@nox.session
def windows(session: nox.Session) -> None:
    """The demo and the portable tests on Windows CPython. Needs wine, wine64 and micromamba."""
    session.install("uv")
    home = Path(session.virtualenv.location).resolve()
    drive = home / "wine" / "drive_c"
    env = {"WINEPREFIX": str(drive.parent), "WINEDEBUG": "-all", "CI": None}
    if not (drive / "python" / "python.exe").exists():
        session.run("wineboot", "--init", env=env, external=True)
        # The drive Z: would show Linux's /proc, which Windows does not have.
        (drive.parent / "dosdevices" / "z:").unlink()
        create = ("create", "-qy", "--platform=win-64", "-c", "conda-forge", "python=3.11")
        session.run("micromamba", *create, "-p", drive / "python", external=True)
    session.run(
        *("uv", "pip", "install", "-q", "--python-platform=windows", "--python-version=3.11"),
        *("--target", drive / "python" / "Lib" / "site-packages"),
        *("--reinstall-package=pytest-calibrate", ".[test,search]"),
        *("numpy<2", "jsonschema<4.18"),  # later ones need parts of Windows that Wine 8 lacks
    )
    project = drive / "project"
    shutil.rmtree(project, ignore_errors=True)
    for folder in ("tests", "examples", "profiles", "docs"):
        shutil.copytree(folder, project / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("conftest.py", "pyproject.toml"):
        shutil.copy(file, project)
    with session.chdir(project):
        for arguments in (("calibrate", "demo"), ("pytest", *(session.posargs or PORTABLE))):
            # Through a pipe, since Python under Wine cannot start with a file as its output.
            command = ("wine", "C:/python/python.exe", "-m", *arguments)
            print(session.run(*command, env=env, external=True, silent=True))


@nox.session
def hosts(session: nox.Session) -> None:
    """MPI and gloo ranks on two hosts, which are network namespaces. Needs root and iproute2."""
    session.install("-e", ".[test,mpi]", "mpich", TORCH)
    session.run("pytest", "tests/ranks/across_hosts.py", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    session.install("ruff>=0.17,<0.18", "import-linter>=2.6,<3")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", "--no-cache")


@nox.session
def typecheck(session: nox.Session) -> None:
    session.install("-e", ".", MYPY)
    session.run("mypy")


@nox.session
def calibrate(session: nox.Session) -> None:
    """Measure the examples' profiles on this machine, into profiles/."""
    session.install(*RUNTIMES)
    with tempfile.TemporaryDirectory() as cache:
        flags = ("--calibrate-only", "--calibrate-refresh", f"--calibrate-cache={cache}")
        session.run("pytest", "examples", *flags, *session.posargs)
        session.run("calibrate", "profiles", "export", "--cache", cache)


@nox.session
def warm(session: nox.Session) -> None:
    """`calibrate warm` on the examples, or with the arguments given."""
    session.install(*RUNTIMES)
    calibrate_command(session, "warm", *(session.posargs or ["--devices", "0", "--", "examples"]))


@nox.session
def soak(session: nox.Session) -> None:
    """`calibrate soak` on the examples, or with the arguments given."""
    session.install(*RUNTIMES)
    calibrate_command(session, "soak", *(session.posargs or ["--", "examples"]))


@nox.session
def bench(session: nox.Session) -> None:
    """The benchmarks, or those named."""
    session.install(*RUNTIMES, "blockbuster", "gilknocker", "pyleak")
    for name in session.posargs or BENCHMARKS:
        session.run("python", "-m", f"benchmarks.{name}")


@nox.session
def mutation(session: nox.Session) -> None:
    """Mutate the code that decides verdicts, and list the mutants that the tests miss."""
    session.install("-e", ".[test,search]", "cosmic-ray")
    settings, results = "benchmarks/mutation.toml", os.path.join(session.create_tmp(), "db.sqlite")
    if not os.path.exists(results):  # else go on where the last run stopped
        session.run("cosmic-ray", "init", settings, results)
    session.run("cosmic-ray", "exec", settings, results)
    session.run("cr-report", "--surviving-only", "--show-diff", results)
