"""Limits and GPUs, from made-up control groups, drivers and builds of torch."""

import os

import pytest

from pacact_engine.core import hardware
from pacact_engine.core.errors import PacactError
from tests.samples import pacact

GIB = 2**30


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Returns a function that writes a file of a machine with 64 cores, 256 GiB and no GPU."""
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(hardware, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": GIB, "SC_PHYS_PAGES": 256}.get)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"))
    for name in [name for name in os.environ if name.startswith(("SLURM_", "OMP_NUM", "CUDA_"))]:
        monkeypatch.delenv(name)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
        (tmp_path / name).chmod(0o700)

    hardware._probe.cache_clear()
    yield write
    hardware._probe.cache_clear()


LIMITED = {
    "a container": {"own": "0::/", "cgroup/memory.max": str(4 * GIB), "cgroup/cpu.max": "250000 100000"},
    "a step of a Slurm job": {
        "own": "0::/slurm/job_7/step_0",
        "cgroup/slurm/job_7/memory.max": str(4 * GIB),
        "cgroup/slurm/job_7/cpu.max": "300000 100000",
        "cgroup/slurm/job_7/step_0/memory.max": "max",
        "cgroup/slurm/job_7/step_0/cpu.max": "max 100000",
        "cgroup/slurm/job_8/memory.max": str(GIB),
    },
    "version 1": {
        "own": "4:memory:/job\n2:cpu,cpuacct:/job\n1:name=systemd:/other",
        "cgroup/memory/memory.limit_in_bytes": "9223372036854771712",
        "cgroup/memory/job/memory.limit_in_bytes": str(4 * GIB),
        "cgroup/cpu/cpu.cfs_quota_us": "-1",
        "cgroup/cpu/cpu.cfs_period_us": "100000",
        "cgroup/cpu/job/cpu.cfs_quota_us": "150000",
        "cgroup/cpu/job/cpu.cfs_period_us": "50000",
    },
}


@pytest.mark.parametrize("files", LIMITED.values(), ids=LIMITED)
def test_control_groups_limit_the_memory_and_the_threads(machine, files):
    hardware.keep_threads_within_quota()
    assert (hardware.memory_bytes(), hardware.thread_count()) == (256 * GIB, 64)
    assert "OMP_NUM_THREADS" not in os.environ
    for name, text in files.items():
        machine(name, text)
    hardware.keep_threads_within_quota()
    assert (hardware.memory_bytes(), hardware.thread_count()) == (4 * GIB, 3)
    assert os.environ.pop("OMP_NUM_THREADS") == "3"


@pytest.mark.parametrize(
    ("variables", "gib"),
    [
        ({"SLURM_MEM_PER_NODE": "8192"}, 8),
        ({"SLURM_MEM_PER_CPU": "2048", "SLURM_CPUS_ON_NODE": "3"}, 6),
        ({"SLURM_MEM_PER_NODE": "0"}, 256),
    ],
)
def test_slurm_limits_the_memory_without_a_control_group(monkeypatch, variables, gib):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert hardware.memory_bytes() == gib * GIB


def install(machine, cuda, works):
    machine("bin/nvidia-smi", "#!/bin/sh\necho 535.183.01")
    machine(
        "packages/torch.py",
        f"""
from types import SimpleNamespace as Parts
__version__ = "2.13.0"
version = Parts(cuda={cuda!r})
card = Parts(name="NVIDIA A10", total_memory={24 * GIB})
cuda = Parts(is_available=lambda: {works}, get_device_properties=lambda: card, device_count=lambda: 2)
""",
    )


def test_a_gpu_that_torch_can_use_counts(machine):
    install(machine, "13.0", works=True)
    hardware.check_gpu()
    assert (hardware.gpu(), hardware.memory_bytes()) == (("NVIDIA A10", 24 * GIB), 280 * GIB)


@pytest.mark.parametrize(
    ("visible", "gpus"),
    [(None, ("0", "1")), ("3, GPU-5ebe", ("3", "GPU-5ebe")), ("2,0,9", ("2", "0")), ("", ())],
)
def test_jobs_are_given_the_gpus_that_this_process_was(machine, monkeypatch, visible, gpus):
    install(machine, "13.0", works=True)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert hardware.gpu_ids() == gpus


def test_slurm_limits_the_cores_without_a_control_group(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "8")
    assert hardware.thread_count() == 8
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert hardware.thread_count() == 4


def test_a_driver_too_old_for_torch_is_refused_unless_the_cpu_is_asked_for(machine, monkeypatch, tmp_path):
    install(machine, "13.0", works=False)
    with pytest.raises(PacactError, match=r"driver for CUDA 13\.0, and the driver here is 535\.183\.01"):
        hardware.check_gpu()
    worker = pacact("worker", "--home", tmp_path / "home", timeout=120)
    assert (worker.returncode, "CUDA 13.0" in worker.stderr) == (2, True), worker.stderr
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    hardware._probe.cache_clear()
    hardware.check_gpu()
    assert hardware.gpu() is None


def test_hyperthreads_are_not_physical_cores(machine, monkeypatch, tmp_path):
    monkeypatch.setattr(hardware, "PROCESSORS", tmp_path / "cpu")
    for number, siblings in enumerate(["0,2", "1,3", "0,2", "1,3"]):
        machine(f"cpu/cpu{number}/topology/thread_siblings_list", siblings)
    assert hardware.physical_cores() == 2
