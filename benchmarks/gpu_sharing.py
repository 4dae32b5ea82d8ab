"""The part of the GPU check that runs several jobs at once."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pacact_engine.runtime.capacity import Machine
from pacact_engine.runtime.context import Event
from pacact_engine.runtime.local import LocalRun
from pacact_engine.runtime.scheduler import Scheduler
from pacact_engine.spec.resolve import resolve


class _Occupancy:
    """Follows a scheduler's events, and keeps the most jobs that were ever on each GPU at once."""

    def __init__(self) -> None:
        self._gpu_by_job: dict[str, str | None] = {}
        self.most: Counter[str | None] = Counter()

    def watch(self, job_id: str, event: Event) -> None:
        if event["type"] == "started":
            self._gpu_by_job[job_id] = event["gpu"]
            self.most |= Counter(self._gpu_by_job.values())
        elif event["type"] == "outcome":
            self._gpu_by_job.pop(job_id, None)


def sharing_faults(folder: Path) -> Iterator[str]:
    """Train one seed for each GPU, then two, and yield what is wrong. Without a GPU the CPU stands for one."""
    gpus = Machine.here().gpus or (None,)
    for per_gpu in (1, 2):
        machine = Machine.here(per_gpu * len(gpus))
        seeds = list(range(machine.most_jobs))
        spec = resolve({"task": "contour", "preset": "smoke", "methods": ["act"], "seeds": seeds})
        run = LocalRun(spec, folder / str(per_gpu))
        occupancy = _Occupancy()
        scheduler = Scheduler(run, machine, occupancy.watch, lambda: False)
        started = time.monotonic()
        with run.claimed():
            scheduler.run()
        print(f"{len(seeds)} at once: {time.monotonic() - started:.0f} s, {dict(occupancy.most)} by GPU.")
        yield from scheduler.errors.values()
        if occupancy.most != Counter(dict.fromkeys(gpus, per_gpu)):
            yield f"With {machine.cores} cores, the GPUs did not run {per_gpu} at a time each"
        if {row["device"] for row in run.outputs().rows} != {"cuda" if machine.gpus else "cpu"}:
            yield "A job beside others did not train on its device"
