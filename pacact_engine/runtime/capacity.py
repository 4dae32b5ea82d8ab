"""Dividing a machine's cores, memory and GPUs among jobs. Workers and `pacact run` follow the same rules.

Small networks gain little from a second thread, so jobs run side by side wherever there are enough of them.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pacact_engine.core import hardware

_RIVAL_SHARE = 0.5
"""A job leaves no cores for work that is shorter than this share of its own, since they would soon stand idle."""


class Pending(NamedTuple):
    """A job that has not finished."""

    input_id: str | None
    nominal_s: float


def count_side_by_side(job_id: str, pending: Mapping[str, Pending]) -> int:
    """Count the job, and the most jobs of a similar or greater length that could run at the same time as it."""
    least_s = _RIVAL_SHARE * pending[job_id].nominal_s
    rivals = set()
    ancestors = set()
    for other_id, other in pending.items():
        if other.nominal_s < least_s:
            continue
        lineage = [other_id]
        while (input_id := pending[lineage[-1]].input_id) in pending:
            lineage.append(str(input_id))
        ancestors.update(lineage[1:])
        if job_id not in lineage:
            rivals.add(other_id)
    # The jobs of one chain run in turn, so only its last one counts.
    return 1 + len(rivals - ancestors)


def fewer_threads(earlier: int, now: int) -> str:
    """Return the line for the log of a job that resumes on a machine with fewer cores than it had threads."""
    return (
        f"It began with {earlier} threads and can have only {now} here, so its numbers will differ slightly "
        "from those of an unbroken run"
    )


@dataclass(frozen=True)
class Machine:
    """What one worker, or one `pacact run`, may use."""

    cores: int
    memory_bytes: float
    gpus: tuple[str, ...] = ()
    """As CUDA_VISIBLE_DEVICES names them."""
    job_limit: int | None = None

    @classmethod
    def here(cls, job_limit: int | None = None) -> "Machine":
        """Return this machine, or the part of it that a container, Slurm or OMP_NUM_THREADS allows."""
        return cls(hardware.thread_count(), hardware.host_memory_bytes(), hardware.gpu_ids(), job_limit)

    @property
    def most_jobs(self) -> int:
        """How many jobs may run at once. By default that is one for each GPU, or without any, for each core."""
        return min(self.cores, self.job_limit or len(self.gpus) or self.cores)

    def threads_for(self, side_by_side: int, memory_bytes: float) -> int:
        """Return the threads of a job that is one of `side_by_side`, as far as so many of its size can run."""
        in_memory = int(self.memory_bytes // memory_bytes)
        return self.cores // max(1, min(side_by_side, self.most_jobs, in_memory))


@dataclass(frozen=True)
class Share:
    """The part of a machine that one running job holds."""

    threads: int
    memory_bytes: float
    gpu: str | None = None

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that keep a process to this share."""
        variables = {"OMP_NUM_THREADS": str(self.threads)}
        if self.gpu is not None:
            variables["CUDA_VISIBLE_DEVICES"] = self.gpu
        return variables


class Capacity:
    """Keeps account of what a machine's running jobs hold. Several threads may use it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._held: list[Share] = []
        self._lock = threading.RLock()

    def has_room(self, threads: int = 1, memory_bytes: float = 0) -> bool:
        """Return whether a job of this size can start. An idle machine takes any, since memory is only estimated."""
        with self._lock:
            if not self._held:
                return True
            return (
                len(self._held) < self.machine.most_jobs
                and threads + sum(share.threads for share in self._held) <= self.machine.cores
                and memory_bytes + sum(share.memory_bytes for share in self._held)
                <= self.machine.memory_bytes
            )

    def take(self, threads: int, memory_bytes: float) -> Share | None:
        """Hold a share on the GPU with the fewest jobs, or return None if there is no room for it yet.

        A job that started on a larger machine gets no more threads than this one has cores.
        """
        threads = min(threads, self.machine.cores)
        with self._lock:
            if not self.has_room(threads, memory_bytes):
                return None
            in_use = [share.gpu for share in self._held]
            share = Share(threads, memory_bytes, min(self.machine.gpus, key=in_use.count, default=None))
            self._held.append(share)
            return share

    def give_back(self, share: Share) -> None:
        """Free the share of a job that has ended."""
        with self._lock:
            self._held.remove(share)
