"""A job's log and curves, served by the job's id."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from pacact_backend.db.models import Job
from pacact_backend.jobs import metrics
from pacact_backend.jobs.queue import Queue, snapshot
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_engine.analysis.figures.description import json_numbers

router = APIRouter(tags=["jobs"])


@router.get("/queue")
def queue(services: Services) -> Queue:
    """The workers with their jobs, and the waiting jobs with the reason why they wait."""
    store_problem = services.database.store.problem()
    with services.database.read() as session:
        return snapshot(session, store_problem)


def _job(services: Services, job_id: JobId) -> Job:
    with services.database.read() as session:
        return found(session, Job, job_id)


FoundJob = Annotated[Job, Depends(_job)]


@router.get("/jobs/{job_id}/log", response_class=PlainTextResponse)
def log(services: Services, job: FoundJob) -> str:
    """The end of the job's log."""
    return services.database.store.log_tail(job.id)


@router.get("/jobs/{job_id}/metrics")
def curves(services: Services, job: FoundJob, wall_times: bool = False) -> Response:
    """Every point of every curve, as `{name: {steps, values}}`. A value that is not finite is null.

    With `wall_times`, each curve also has those, in seconds since 1970, or null where they are unknown.
    """
    with services.database.read() as session:
        stored = metrics.read_timed(session, job.id)
    answer = {}
    for name, curve in stored.items():
        answer[name] = {"steps": curve.steps.astype(np.int64).tolist(), "values": json_numbers(curve.values)}
        if wall_times:
            answer[name]["wall_times"] = json_numbers(curve.wall_times)
    return JSONResponse(answer)
