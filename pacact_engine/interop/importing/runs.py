"""A `pacact run` folder, finished or not, checked and given job ids of its own.

An id promises that we made the output. Under its old id, an upload would stand in for everyone's jobs.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pacact_engine.analysis.comparison import compare
from pacact_engine.analysis.headline import headline
from pacact_engine.analysis.outputs import JOBS, Outputs
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import named_from, reading
from pacact_engine.core.layout import PLAN, RESULT, SPEC
from pacact_engine.data.bounded import read_checked_json
from pacact_engine.interop.importing.agreement import check_agreement
from pacact_engine.interop.importing.finding import Found
from pacact_engine.interop.importing.job_outputs import checked_metrics, checked_result
from pacact_engine.interop.importing.progress import has_finished, read_identity, read_unfinished
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.checking import validated
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.resolve import resolve

_ERROR_CHARACTERS = 2000


@dataclass(frozen=True)
class UploadedRun:
    """An uploaded run. Its jobs' results, metrics, folders and errors are by their ids in its plan."""

    spec: Spec
    plan: Plan
    keys: tuple[str, ...]
    """What names the experiments that it could belong to, the widest first. The last is of these very files."""
    results: dict[str, dict[str, Any]]
    folders: dict[str, Path]
    """Like the results, of the finished jobs."""
    metrics: dict[str, list[dict[str, Any]]]
    """Of every job that has been begun."""
    errors: dict[str, str]

    def rekeyed(self, key: str) -> "UploadedRun":
        """Return the run with the job ids that it has in the experiment of this key."""
        plan, new_ids = _rekeyed(self.plan, f"upload {key[:32]}")

        def renamed(by_job: dict[str, Any]) -> dict[str, Any]:
            return {new_ids[job_id]: value for job_id, value in by_job.items()}

        return replace(
            self,
            spec=self.spec.model_copy(update={"cell": new_ids.get(self.spec.cell or "")}),
            plan=plan,
            results=renamed(self.results),
            folders=renamed(self.folders),
            metrics=renamed(self.metrics),
            errors=renamed(self.errors),
        )


def _read_plan(path: Path) -> Plan:
    try:
        plan = validated(Plan, read_checked_json(path))
    except SpecError as error:
        raise PacactError(f"{path}: {error.problems[0]}") from None
    earlier: set[str] = set()
    for job_id, job in plan.jobs.items():
        if job.id != job_id or job.stage not in STAGES or not earlier.issuperset(job.sources):
            raise PacactError(f"{path}: the job {job_id} has been changed")
        earlier.add(job_id)
    needed = {job.id for run in plan.runs for job_id in run.jobs.values() for job in plan.chain(job_id)}
    needed |= {job.cell.job for job in plan.jobs.values() if job.cell}
    if not plan.runs or not all(run.jobs for run in plan.runs) or needed != set(plan.jobs):
        raise PacactError(f"{path}: its runs and its jobs do not agree")
    return plan


def _rekeyed(plan: Plan, salt: str) -> tuple[Plan, dict[str, str]]:
    """Return the plan with new job ids, and each new id by the old one."""
    new_ids: dict[str, str] = {}
    jobs = {}
    for old_id, job in plan.jobs.items():
        changes: dict[str, Any] = {"salt": salt, "input": new_ids[job.input] if job.input else None}
        if job.cell:
            changes["cell"] = job.cell.model_copy(update={"job": new_ids[job.cell.job]})
        salted = StageJob.model_validate(job.model_dump() | changes)
        new_ids[old_id] = salted.id
        jobs[salted.id] = salted
    runs = tuple(
        run.model_copy(update={"jobs": {key: new_ids[job_id] for key, job_id in run.jobs.items()}})
        for run in plan.runs
    )
    return Plan(jobs=jobs, runs=runs, stored=tuple(new_ids[job_id] for job_id in plan.stored)), new_ids


def _show_everything(run: UploadedRun) -> None:
    """Whatever the pages cannot show fails here, before anything is kept."""
    outputs = Outputs(run.spec.dump(), run.plan, run.results, run.folders, lambda _: {})
    outputs.summary()
    headline(run.plan, run.results)
    compare(outputs, outputs.main_protocol)
    for table in TABLES.values():
        table(outputs, None).json()


def _keys(found: Found, spec: Spec, plan: Plan) -> tuple[str, ...]:
    """All shards of one plan belong together, wherever they ran. So do all uploads of one folder and plan."""
    owners = []
    if identity := read_identity(found.root):
        owners = ["shards", identity.id] if identity.is_sharded else [identity.id]
    planned = json.dumps([spec.dump(), list(plan.jobs)], sort_keys=True)
    return (*(hashlib.sha256(f"{owner} {planned}".encode()).hexdigest() for owner in owners), found.digest)


def _read_job(run: UploadedRun, job: StageJob, folder: Path) -> None:
    title = run.plan.describe(job.id)
    if has_finished(folder):
        if absent := [source for source in job.sources if source not in run.results]:
            raise PacactError(
                f"{title} has finished, but its input {folder.with_name(absent[0]) / RESULT} is missing. "
                "The folder may have been only partly copied"
            )
        run.results[job.id] = checked_result(job, folder, title)
        run.folders[job.id] = folder
        run.metrics[job.id] = checked_metrics(folder)
    elif folder.exists():
        run.metrics[job.id] = checked_metrics(folder, is_unfinished=True)
        unfinished = read_unfinished(folder)
        if unfinished and unfinished.error:
            run.errors[job.id] = unfinished.error[:_ERROR_CHARACTERS]


def read_run(found: Found) -> UploadedRun:
    """Read and check a run's folder. A refusal names the file and the cause."""
    with named_from(found.root), reading(found.root / PLAN) as path:
        try:
            with reading(found.root / SPEC):
                written = read_checked_json(found.root / SPEC)
                spec = resolve(written)
        except SpecError as error:
            raise PacactError(f"{SPEC}: {error.problems[0]}") from None
        plan = _read_plan(path)
        check_agreement(spec, written, plan)
        run = UploadedRun(spec, plan, _keys(found, spec, plan), results={}, folders={}, metrics={}, errors={})
        for job_id, job in plan.jobs.items():
            _read_job(run, job, found.root / JOBS / job_id)
        _show_everything(run)
    return run
