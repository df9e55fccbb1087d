import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from calibrate._device import cards, environment, identity, processor
from calibrate._device.identity import Device, Hardware

# A driver with two cards, of which the second has no UUID.
DRIVER = """
extern "C" int %s(int *device, int ordinal) { *device = ordinal + 7; return ordinal > 1; }
extern "C" int %s(char *uuid, int device) { uuid[15] = device == 7; return 0; }
"""


@pytest.fixture(autouse=True)
def files(monkeypatch):
    """A host with eight cores, no variables set, and only these system files."""
    files = {}
    monkeypatch.setattr(processor, "read_text", lambda path: files.get(path, ""))
    monkeypatch.setattr(processor, "describe", processor.describe.__wrapped__)
    monkeypatch.setattr(processor, "_quotas", processor._quotas.__wrapped__)
    monkeypatch.setattr(processor, "assigned_cores", lambda: 8)
    for name in identity.IN_EVERY_IDENTITY + identity.SELECT_A_CARD:
        monkeypatch.delenv(name, raising=False)
    return files


def detect(**runtime):
    return Device.detect(Hardware(runtime), None).identity


@pytest.mark.parametrize(
    ("implementer", "name"),
    [("0x48", "Kunpeng-920 (part 0xd01)"), ("0x41", "Arm implementer 0x41 (part 0xd01)")],
)
def test_an_arm_core_is_named_and_was_its_part_number(files, implementer, name):
    files["/proc/cpuinfo"] = (
        f"processor\t: 0\nCPU implementer\t: {implementer}\nCPU part\t: 0xd01\n"
    )
    assert detect()["host"]["cpu"] == name


@pytest.mark.parametrize(
    ("membership", "quotas", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/job/step", {"job/cpu.max": "300 100", "job/step/cpu.max": "max 100"}, 3),
        ("3:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "400\n"}, 4),
        ("3:cpu:/job", {"cpu/job/cpu.cfs_quota_us": "50\n", "cpu/cpu.cfs_quota_us": "-1"}, 1),
        ("3:cpu:/\n2:cpuset:/job", {"cpu/job/cpu.cfs_quota_us": "50\n"}, 8),
    ],
)
def test_quotas_of_both_cgroup_versions(files, membership, quotas, cores):
    files["/proc/self/cgroup"] = membership
    periods = {f"{group}/cpu.cfs_period_us": "100\n" for group in ("cpu", "cpu/job")}
    files |= {f"/sys/fs/cgroup/{name}": text for name, text in (quotas | periods).items()}
    assert detect()["host"]["cores"] == cores


@pytest.mark.parametrize(
    "name",
    [
        "AMD_SERIALIZE_COPY",
        "CPU_AFFINITY_CONF",
        "GPU_DEVICE_ORDINAL",
        "HCCL_BLOCKING_WAIT",
        "ONEAPI_DEVICE_SELECTOR",
        "PER_STREAM_QUEUE",
        "TORCH_HCCL_BLOCKING_WAIT",
    ],
)
def test_a_variable_that_changes_timing_is_in_the_identity(monkeypatch, name):
    monkeypatch.setenv(name, "1")
    assert detect()["environment"] == {name: "1"}


def test_a_blocking_wait_is_not_said_to_remove_asynchrony(monkeypatch):
    monkeypatch.setenv("NCCL_BLOCKING_WAIT", "1")
    monkeypatch.setenv("TORCH_NCCL_BLOCKING_WAIT", "False")
    (line,) = environment.blocking_variables()
    assert line.startswith("NCCL_BLOCKING_WAIT=1 is set, which makes a collective's wait() block")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("c++"), reason="no C++ on Linux")
@pytest.mark.parametrize(
    ("library", "functions"),
    [
        ("libcuda.so.570.86", ("cuDeviceGet", "cuDeviceGetUuid_v2")),
        ("libamdhip64.so", ("hipDeviceGet", "hipDeviceGetUuid")),
    ],
)
def test_a_card_is_named_by_the_driver_that_is_loaded(tmp_path, monkeypatch, library, functions):
    path = tmp_path / library
    command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", path]
    subprocess.run(command, input=DRIVER % functions, text=True, check=True)

    def without_other_drivers(name):
        return "\n".join(line for line in Path(name).read_text().splitlines() if str(path) in line)

    monkeypatch.setattr(cards, "read_text", without_other_drivers)
    assert cards.of_gpu(0) == "gpu 0 {}"
    ctypes.CDLL(str(path))
    assert [cards.of_gpu(ordinal) for ordinal in range(3)] == [f"{1:032}", "gpu 1 {}", "gpu 2 {}"]
