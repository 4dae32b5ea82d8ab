"""Finding the experiments through which checkpoints' trials are compared and reported."""

from typing import Any

from fastapi import HTTPException
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import Job
from pacact_backend.experiments.service import submit
from pacact_backend.trials import checkpoints
from pacact_backend.web.dependencies import found
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.in_lerobot.description import METHOD_NAME
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.task_info import OFFLINE


def _holding_spec(job: Job) -> dict[str, Any]:
    """Return the spec of an experiment that runs nothing, and only names the job's checkpoint."""
    if job.stage == "connect":
        raise HTTPException(
            409, "This policy server's experiment was deleted. Its trials are on its own page."
        )
    planned = StageJob.model_validate(job.description)
    label = planned.arguments.get("name", f"{planned.policy} {job.id[:6]}")[:40].strip()
    method = {"method": planned.policy or METHOD_NAME, "label": label, "checkpoint": job.id}
    seeds = {} if planned.seed is None else {"seeds": [planned.seed]}
    return {"name": f"Real trials of {label}", "task": OFFLINE, "methods": [method], **seeds}


def _first_experiment(session: Session, job_id: str) -> int | None:
    checkpoints.require_policy(found(session, Job, job_id))
    return next(iter(checkpoints.describe(session, job_id).experiments), None)


def experiments_of(database: Database, job_ids: list[str], user_id: int) -> list[int]:
    """Return each checkpoint's first experiment. One that has none, as an imported one may, is given one."""
    with database.read() as session:
        firsts = {job_id: _first_experiment(session, job_id) for job_id in job_ids}
        specs = {
            job_id: _holding_spec(session.get_one(Job, job_id)) for job_id in firsts if not firsts[job_id]
        }
    numbers = [
        number or submit(database, resolve(specs[job_id]), user_id, None, None)
        for job_id, number in firsts.items()
    ]
    return list(dict.fromkeys(numbers))
