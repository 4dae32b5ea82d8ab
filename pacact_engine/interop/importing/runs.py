"""A finished `pacact run` folder, checked and given job ids of its own.

An id promises that we made the output. Under its old id, an upload would stand in for everyone's jobs.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pacact_engine.analysis.comparison import compare
from pacact_engine.analysis.headline import headline
from pacact_engine.analysis.outputs import JOBS, Outputs
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import named_from, reading
from pacact_engine.core.layout import PLAN, SPEC
from pacact_engine.data.bounded import read_checked_json
from pacact_engine.interop.importing.agreement import check_agreement
from pacact_engine.interop.importing.finding import Found
from pacact_engine.interop.importing.job_outputs import checked_metrics, checked_result
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.checking import validated
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.resolve import resolve


@dataclass(frozen=True)
class FinishedRun:
    """An uploaded run, with each job's result, metrics and folder by its new id."""

    spec: Spec
    plan: Plan
    results: dict[str, dict[str, Any]]
    metrics: dict[str, list[dict[str, Any]]]
    folders: dict[str, Path]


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


def _show_everything(run: FinishedRun) -> None:
    """Whatever the pages cannot show fails here, before anything is kept."""
    outputs = Outputs(run.spec.dump(), run.plan, run.results, run.folders, lambda _: {})
    outputs.summary()
    headline(run.plan, run.results)
    compare(outputs, outputs.main_protocol)
    for table in TABLES.values():
        table(outputs, None).json()


def read_run(found: Found) -> FinishedRun:
    """Read and check a run's folder. A refusal names the file and the cause."""
    with named_from(found.root), reading(found.root / PLAN) as path:
        try:
            with reading(found.root / SPEC):
                written = read_checked_json(found.root / SPEC)
                spec = resolve(written)
        except SpecError as error:
            raise PacactError(f"{SPEC}: {error.problems[0]}") from None
        uploaded = _read_plan(path)
        check_agreement(spec, written, uploaded)
        plan, new_ids = _rekeyed(uploaded, f"upload {found.digest[:32]}")
        spec = spec.model_copy(update={"cell": new_ids.get(spec.cell or "")})
        run = FinishedRun(spec, plan, results={}, metrics={}, folders={})
        for old_id, new_id in new_ids.items():
            folder = run.folders[new_id] = found.root / JOBS / old_id
            run.results[new_id] = checked_result(uploaded.jobs[old_id], folder, plan.describe(new_id))
            run.metrics[new_id] = checked_metrics(folder)
        _show_everything(run)
    return run
