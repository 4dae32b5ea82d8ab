"""The pages of real trials. They are made for a phone beside the robot."""

from fastapi import APIRouter, Request, Response

from pacact_backend.db.models import Job, State
from pacact_backend.trials import checkpoints, reading, routes
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render
from pacact_engine.analysis.statistics import rate
from pacact_engine.data.trials.outcomes import Outcome
from pacact_engine.planning.plan import StageJob

router = APIRouter(prefix="/trials", include_in_schema=False)

_UNTRIED_SHOWN = 10


@router.get("")
def all_trials(request: Request, services: Services) -> Response:
    """The checkpoints that have trials, and the newest that have none."""
    with services.database.read() as session:
        tried = checkpoints.with_trials(session)
        untried = checkpoints.untried(session, _UNTRIED_SHOWN)
    return render(request, "trials.html", tried=tried, untried=untried)


@router.get("/{job_id}")
def checkpoint_trials(
    request: Request, services: Services, job: routes.Policy, page: routes.Page = 1
) -> Response:
    """The form for a checkpoint's next trial, its rates so far, and its trials."""
    with services.database.read() as session:
        checkpoint = checkpoints.describe(session, job.id)
        planned = StageJob.model_validate(session.get_one(Job, job.id).description)
    return render(
        request,
        "checkpoint_trials.html",
        checkpoint=checkpoint,
        is_final=job.state == State.SUCCEEDED,
        sets=reading.real_trials(services.database, {job.id: planned}),
        trials=routes.list_trials(services, job, page),
        outcomes=list(Outcome),
        rate=rate,
        limit_gb=services.settings.upload_limit_gb,
    )
