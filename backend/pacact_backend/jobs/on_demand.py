"""Short jobs that a worker runs while someone waits at a page."""

from pathlib import Path
from typing import Any

from fastapi import HTTPException

from pacact_backend.db.models import Job, State, Worker
from pacact_backend.jobs import lifecycle, manifests, workers
from pacact_backend.web.dependencies import Parts
from pacact_engine.planning.fingerprint import stamped
from pacact_engine.planning.plan import StageJob


def order(source: StageJob, stage: str, settings: dict[str, Any], **arguments: Any) -> StageJob:
    """An on-demand job that reads the output of `source`."""
    changes = {"stage": stage, "input": source.id, "settings": settings, "arguments": arguments}
    # It trains nothing, so it needs no algorithm's code.
    return stamped(StageJob.model_validate(source.model_dump() | changes | {"algorithm": None}))


def _why_it_waits(job: Job | None, alive: list[Worker], work: str) -> str:
    if not alive:
        return f"Waiting for a worker to {work}. None is running."
    if job and workers.all_refuse(alive, job):
        return f"Waiting for a worker to {work}. None has the server's code; see the Queue page."
    return f"Waiting for the worker to {work}."


def output(parts: Parts, planned: StageJob, work: str) -> Path:
    """Return the job's folder, or queue it and answer 202, so that the caller asks again.

    `work` says what the job does, such as "export the policy". Fetch a file of the folder before opening it.
    """
    with parts.database.read() as session:
        job = session.get(Job, planned.id)
        alive = workers.alive(session)
    if job and job.state == State.SUCCEEDED:
        if not manifests.check(parts.database, [job.id]):
            return parts.database.store.folder(job.id, job.attempt)
        with parts.database.write() as session:
            lifecycle.reopen(session, session.get_one(Job, job.id))
    if job is None or job.state in (State.FAILED, State.CANCELLED):
        with parts.database.write() as session:
            lifecycle.queue_on_demand(session, planned)
    if job and job.state == State.FAILED:
        raise HTTPException(409, f"A worker failed to {work}. {job.error}")
    raise HTTPException(202, _why_it_waits(job, alive, work), {"Retry-After": "1"})
