"""A finished `pacact run` folder, checked and given job ids of its own.

An id promises that we made the output. Under its old id, an upload would stand in for everyone's jobs.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pacact_engine.analysis.comparison import compare
from pacact_engine.analysis.episodes import Episodes, summarise
from pacact_engine.analysis.headline import headline
from pacact_engine.analysis.outputs import JOBS, Outputs, curves_of
from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import named_from, read_json, read_table, reading
from pacact_engine.core.layout import METRICS, PLAN, POLICY, RESULT, SPEC, table_name
from pacact_engine.interop.importing.finding import Found
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.policies.lerobot_config import read_config
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.tasks import TASKS


@dataclass(frozen=True)
class FinishedRun:
    spec: Spec
    plan: Plan
    results: dict[str, dict[str, Any]]
    metrics: dict[str, list[dict[str, Any]]]
    folders: dict[str, Path]


def _rekeyed(plan: Plan, salt: str) -> tuple[Plan, dict[str, str]]:
    ids, jobs = dict[str, str](), {}
    for old, job in plan.jobs.items():
        if job.id != old or job.stage not in STAGES:
            raise ValueError(f"the job {old} has been changed")
        new = StageJob.model_validate(
            job.model_dump() | {"salt": salt, "input": job.input and ids[job.input]}
        )
        ids[old], jobs[new.id] = new.id, new
    runs = [
        run.model_copy(update={"jobs": {key: ids[one] for key, one in run.jobs.items()}}) for run in plan.runs
    ]
    return Plan(jobs=jobs, runs=tuple(runs), stored=tuple(ids[one] for one in plan.stored)), ids


def _recounted(folder: Path, row: dict[str, Any], task: str) -> dict[str, Any]:
    """From the raw episodes, which the pages read too."""
    tables, recording = {}, f"{row['protocol']}-{int(row['condition_index'])}"
    if row["protocol"] not in ("completion", "force"):
        raise ValueError(f"{row['protocol']} is not a protocol")
    for table in ("episodes", "steps", "poses", "forecasts"):
        if (path := folder / table_name(recording, table)).exists() or table != "forecasts":
            with reading(path):
                tables[table] = read_table(path)
    return {key: row[key] for key in ("protocol", "condition", "condition_index")} | dict(
        summarise(Episodes(**tables), TASKS[task].force_limits)
    )


def _result(job: StageJob, folder: Path, title: str) -> dict[str, Any]:
    if not (folder / RESULT).exists():
        raise PacactError(
            f"{title} has not finished: {folder / RESULT} is missing. Run `pacact run` again first"
        )
    with reading(folder / RESULT) as path:
        result = read_json(path)
        result["seconds"] = float(result["seconds"])
        if job.stage == "evaluate":
            result["rows"] = [_recounted(folder, row, job.task) for row in result["rows"]]
        json.dumps(result, allow_nan=False)
    if STAGES[job.stage].trains:
        read_config(folder / POLICY)
    return result


def _metrics(folder: Path) -> list[dict[str, Any]]:
    with reading(folder / METRICS) as path:
        rows = list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []
        curves_of(rows)
    return rows


def read_run(found: Found) -> FinishedRun:
    with named_from(found.root), reading(found.root / PLAN) as path:
        try:
            with reading(found.root / SPEC):
                spec = resolve(read_json(found.root / SPEC))
        except SpecError as error:
            raise PacactError(f"{SPEC}: {error.problems[0]}") from None
        plan, ids = _rekeyed(Plan.model_validate(read_json(path)), f"upload {found.digest[:32]}")
        folders = {new: found.root / JOBS / old for old, new in ids.items()}
        results = {key: _result(job, folders[key], plan.describe(key)) for key, job in plan.jobs.items()}
        metrics = {key: _metrics(folder) for key, folder in folders.items()}
        # Whatever the pages cannot show is refused now.
        outputs = Outputs(spec.dump(), plan, results, folders, lambda _: {})
        outputs.summary(), compare(outputs, outputs.main_protocol), headline(plan, results)
        if not plan.runs:
            raise ValueError("it has no runs")
    return FinishedRun(spec, plan, results, metrics, folders)
