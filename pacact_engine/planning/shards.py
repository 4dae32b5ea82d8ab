"""Splitting an experiment's runs into parts, one for each task of a job array."""

import re
from dataclasses import dataclass

from pacact_engine.core.errors import PacactError
from pacact_engine.planning.plan import Plan


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, counted from 1."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Read a shard that is written as `2/8`."""
        match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise PacactError(f"--shard takes I/N with I from 1 to N, such as 2/8, and not {text!r}.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def job_ids(self, plan: Plan) -> list[str]:
        """Return the jobs that this part's runs need, in the plan's order.

        A part takes neighbouring runs. Those have the same seed wherever possible, and so the most stages in common.
        """
        start = (self.number - 1) * len(plan.runs) // self.count
        end = self.number * len(plan.runs) // self.count
        needed = set()
        for run in plan.runs[start:end]:
            for job_id in run.jobs.values():
                needed |= {job_id, *(job.id for job in plan.needs(job_id))}
        return [job_id for job_id in plan.jobs if job_id in needed]


WHOLE = Shard(1, 1)
