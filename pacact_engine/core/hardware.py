"""This machine's cores, memory and GPU, found without loading torch here."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_PROBE = "import torch; gpu = torch.cuda.get_device_properties(); print(gpu.total_memory, gpu.name)"


@cache
def gpu() -> tuple[str, int] | None:
    """Its name and bytes. Torch decides, as it will in each job, but is asked only where there is a driver."""
    if not shutil.which("nvidia-smi"):
        return None
    words = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True).stdout.split()
    return (" ".join(words[1:]), int(words[0])) if words else None


def memory_bytes() -> float:
    """All that a job can use: the machine's memory or its container's limit, and the GPU's."""
    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.exists() else "max"
    main = min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), float(limit.replace("max", "inf")))
    return main + (gpu() or ("", 0))[1]


def thread_count() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS, which torch obeys too."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS") or cores or 1)
