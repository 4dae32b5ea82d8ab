"""The download of an experiment's curves for TensorBoard."""

from itertools import chain

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from pacact_backend.db.models import Experiment
from pacact_backend.experiments.plans import plan_of
from pacact_backend.jobs import metrics
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.downloads import attachment, zip_blocks
from pacact_backend.web.schemas import Id
from pacact_engine.analysis.timed_curves import TimedCurve
from pacact_engine.interop.tensorboard import NO_CURVES, event_files

router = APIRouter(tags=["results"])


@router.get("/experiments/{experiment_id}/tensorboard.zip")
def tensorboard(services: Services, experiment_id: Id) -> Response:
    """Every curve so far, as TensorBoard event files: a folder for each variant, seed and stage."""
    with services.database.read() as session:
        experiment = found(session, Experiment, experiment_id)
        plan = plan_of(session, experiment)

    def read_curves(job_id: str) -> dict[str, TimedCurve]:
        with services.database.read() as session:
            return metrics.read_timed(session, job_id)

    # A sweep has hundreds of files, so each is made only as it is sent.
    files = event_files(plan, read_curves)
    first = next(files, None)
    if first is None:
        raise HTTPException(404, NO_CURVES)
    headers = attachment(f"{experiment.name}-tensorboard", "zip")
    return StreamingResponse(zip_blocks(chain([first], files)), media_type="application/zip", headers=headers)
