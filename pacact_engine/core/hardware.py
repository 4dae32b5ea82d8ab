"""This machine's cores, memory and GPU, found without loading torch here."""

import json
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pacact_engine.core.errors import PacactError

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
PROCESSORS = Path("/sys/devices/system/cpu")
_PROBE = """
import json, torch
answer = {"torch": torch.__version__, "cuda": torch.version.cuda}
if torch.cuda.is_available():
    gpu = torch.cuda.get_device_properties()
    answer["gpu"] = [gpu.name, gpu.total_memory]
    answer["count"] = torch.cuda.device_count()
print(json.dumps(answer))
"""


class Gpu(NamedTuple):
    name: str
    memory_bytes: int


class _Probe(NamedTuple):
    gpu: Gpu | None = None
    problem: str | None = None
    """Why a CUDA build of torch cannot use the GPU that the driver lists."""
    gpu_count: int = 0


def _last_line(command: list[str]) -> str:
    """Return the last line that a command prints, or nothing if it fails."""
    done = subprocess.run(command, capture_output=True, text=True)
    return "" if done.returncode else done.stdout.strip().rpartition("\n")[2]


def driver_version() -> str:
    """Return the version of NVIDIA's driver, or nothing if it shows this process no GPU."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    if is_hidden or not shutil.which("nvidia-smi"):
        return ""
    return _last_line(["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"])


@cache
def _probe() -> _Probe:
    """Torch decides, as it will in each job, but it is asked only where there is a driver."""
    driver = driver_version()
    if not driver:
        return _Probe()
    answer = json.loads(_last_line([sys.executable, "-P", "-c", _PROBE]) or "{}")
    if "gpu" in answer:
        return _Probe(Gpu(*answer["gpu"]), gpu_count=answer["count"])
    if not answer.get("cuda"):
        return _Probe()
    return _Probe(
        problem=f"This machine has a GPU, but torch {answer['torch']} cannot use it. That build needs a driver "
        f"for CUDA {answer['cuda']}, and the driver here is {driver}. Update the driver, or install a torch "
        'built for an older CUDA. To work on the CPU instead, set CUDA_VISIBLE_DEVICES="".'
    )


def gpu() -> Gpu | None:
    """Return the GPU that jobs will use, if there is one."""
    return _probe().gpu


def gpu_ids() -> tuple[str, ...]:
    """Return each usable GPU's name for CUDA_VISIBLE_DEVICES. Slurm names a job's own there, by index or UUID."""
    count = _probe().gpu_count
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return tuple(name.strip() for name in visible.split(",")[:count])
    return tuple(map(str, range(count)))


def check_gpu() -> None:
    """Refuse to go on where a GPU would stay idle because its driver does not suit torch."""
    if problem := _probe().problem:
        raise PacactError(problem)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """Yield this process's control groups and all their ancestors, since each one's limit binds it."""
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        # Version 2 has one tree, and names no controllers. Version 1 has a tree for each.
        if controllers and controller not in controllers.split(","):
            continue
        tree = CGROUPS / controller if controllers else CGROUPS
        inside = Path(group.lstrip("/"))
        for folder in (inside, *inside.parents):
            yield tree / folder


def _words(path: Path) -> list[str]:
    return path.read_text().split() if path.exists() else []


def _memory_limits_bytes() -> Iterator[int]:
    yield os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for folder in _cgroup_folders("memory"):
        limits = _words(folder / "memory.max") + _words(folder / "memory.limit_in_bytes")
        yield from (int(limit) for limit in limits if limit != "max")
    # Some clusters enforce Slurm's limit by polling, with no control group. It is in MiB, and 0 means none.
    per_node = int(os.environ.get("SLURM_MEM_PER_NODE") or 0)
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU") or 0)
    cpus = int(os.environ.get("SLURM_CPUS_ON_NODE") or 0)
    if granted_mib := per_node or per_cpu * cpus:
        yield granted_mib * 2**20


def host_memory_bytes() -> int:
    """Return the memory of the machine, container or Slurm job."""
    return min(_memory_limits_bytes())


def memory_bytes() -> float:
    """Return all that a job can use: the host's memory, and the GPU's."""
    found = gpu()
    return host_memory_bytes() + (found.memory_bytes if found else 0)


def _cpu_quotas() -> Iterator[int]:
    """Yield each control group's share of processor time, in whole cores, and the cores that Slurm has granted."""
    # A cluster need not confine a job to its cores.
    if granted := os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE"):
        yield int(granted)
    for folder in _cgroup_folders("cpu"):
        words = _words(folder / "cpu.max")
        words += _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if words and words[0] not in ("max", "-1"):
            yield math.ceil(int(words[0]) / int(words[1]))


def _allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def physical_cores() -> int:
    """Count a Linux machine's cores without their hyperthreads."""
    siblings = {path.read_text() for path in PROCESSORS.glob("cpu*/topology/thread_siblings_list")}
    return len(siblings) or _allowed_cores()


def thread_count() -> int:
    """Return the cores that this process may keep busy, or OMP_NUM_THREADS, which torch obeys too."""
    return int(os.environ.get("OMP_NUM_THREADS") or min([_allowed_cores(), *_cpu_quotas()]))


def keep_threads_within_quota() -> None:
    """Call before torch loads. It counts the machine's cores, and under a quota so many threads only stall."""
    quota = min(_cpu_quotas(), default=math.inf)
    if quota < _allowed_cores():
        os.environ.setdefault("OMP_NUM_THREADS", str(quota))
