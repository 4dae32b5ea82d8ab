"""Planning an experiment again under other code, without losing what it has finished."""

from collections.abc import Mapping
from itertools import zip_longest

from pacact_engine.planning.plan import Plan, Run, StageJob


class _Carrier:
    def __init__(self, old: Plan, fresh: Plan, releases: Mapping[str, str]) -> None:
        self._old = old
        self._fresh = fresh
        self._releases = releases
        self.jobs: dict[str, StageJob] = {}
        self.kept: set[str] = set()

    def _stands_in(self, old: StageJob, fresh: StageJob, old_run: Run) -> bool:
        """Return whether a finished job may take the place of the one that today's code would run."""
        if old.id == fresh.id or old.input != fresh.input or old.id not in self._releases:
            return False
        if old.stage == "connect":
            # A server may have moved or changed since, so only its finished test is worth keeping.
            return old_run.last_job in self._releases
        return (old.stage, old.task_version) == (fresh.stage, fresh.task_version)

    def carry_on(self, run: Run, old_run: Run | None) -> Run:
        """Return the run with its finished stages kept, and the others planned on top of them."""
        old_chain = self._old.chain(old_run.last_job) if old_run else []
        fresh_chain = self._fresh.chain(run.last_job)
        if cell := fresh_chain[-1].cell:
            self.jobs[cell.job] = self._fresh.jobs[cell.job]
        new_ids: dict[str, str] = {}
        for fresh, old in zip_longest(fresh_chain, old_chain[: len(fresh_chain)]):
            job = fresh
            if fresh.input in new_ids:
                job = StageJob.model_validate(fresh.model_dump() | {"input": new_ids[fresh.input]})
            if old and old_run and self._stands_in(old, job, old_run):
                job = old
                self.kept.add(job.id)
            new_ids[fresh.id] = job.id
            self.jobs[job.id] = job
        jobs = {role: new_ids[job_id] for role, job_id in run.jobs.items()}
        return run.model_copy(update={"jobs": jobs})

    def retire(self, runs: list[Run]) -> list[Run]:
        """Return the finished runs that have no place among `runs`, each under a label that names its release."""
        last_jobs = {run.last_job for run in runs}
        left_over = [
            run for run in self._old.runs if run.last_job in self._releases and run.last_job not in last_jobs
        ]
        taken = {(run.variant, run.seed) for run in (*runs, *self._old.runs)}
        labels: dict[tuple[str | None, int], str] = {}
        for run in left_over:
            label = run.variant
            while run.last_job not in self._old.retired and (label, run.seed) in taken:
                label += f" (pacact {self._releases[run.last_job]})"
            labels[run.variant, run.seed] = label
        # A post-trained policy stays paired only with the test of the very checkpoint that it started from.
        starts = {(run.variant, run.seed): run.variant for run in self._old.runs if run.last_job in last_jobs}
        retired = []
        for run in left_over:
            self.jobs |= {job.id: job for job in self._old.chain(run.last_job)}
            starts_from = (starts | labels).get((run.starts_from, run.seed))
            retired.append(
                run.model_copy(update={"variant": labels[run.variant, run.seed], "starts_from": starts_from})
            )
        return retired


def carry_over(old: Plan, fresh: Plan, releases: Mapping[str, str]) -> Plan:
    """Return the plan with which an experiment resumes.

    `fresh` is what today's code makes of its spec. `releases` has the release that made each job of `old`
    that has finished and is whole. Those jobs stay, and today's code does the rest from their output.
    Where it cannot, because the task has a new version or an earlier stage is lost, the run starts afresh,
    and its finished result stays beside it.
    """
    carrier = _Carrier(old, fresh, releases)
    old_runs = {(run.variant, run.seed): run for run in old.runs}
    runs = [carrier.carry_on(run, old_runs.get((run.variant, run.seed))) for run in fresh.runs]
    current = set(carrier.jobs)
    runs += carrier.retire(runs)
    return Plan(
        jobs=carrier.jobs,
        runs=tuple(runs),
        stored=tuple(job_id for job_id in carrier.jobs if job_id in fresh.stored or job_id in old.stored),
        kept=tuple(job_id for job_id in carrier.jobs if job_id in carrier.kept),
        retired=tuple(job_id for job_id in carrier.jobs if job_id not in current),
    )
