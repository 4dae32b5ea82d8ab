"""Camera views and videos of recorded episodes. They need MuJoCo, so a worker draws them on request."""

from pathlib import Path as FilePath
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Response
from fastapi.responses import FileResponse, JSONResponse

from pacact_backend.db.models import Job, State
from pacact_backend.jobs import files, lifecycle, workers
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_backend.web.downloads import attachment
from pacact_engine.files import read_table
from pacact_engine.layout import CAMERA_SHEET, MOVIE, VALIDATION, table_name
from pacact_engine.spec.fingerprint import fingerprint
from pacact_engine.spec.plan import StageJob

router = APIRouter(prefix="/jobs/{job_id}/recordings/{recording}/{episode}", tags=["results"])

Name = Annotated[
    str, Path(pattern=r"^(completion|force|validation)-[0-9]{1,10}$", description="From a replay's track.")
]


def _order(services: Services, job_id: str, recording: str, episode: int) -> StageJob:
    with services.database.read() as session:
        job = found(session, Job, job_id)
        source = StageJob.model_validate(job.description)
    poses = files.attempt_folder(services.settings.home, job_id, job.attempt) / table_name(recording, "poses")
    if not poses.exists() or episode not in read_table(poses)["episode"].tolist():
        raise HTTPException(404, "This job has no poses of such an episode.")
    settings = {"scene": source.settings["scene"]}
    if not recording.startswith(VALIDATION):
        condition = source.settings["evaluation"]["conditions"][int(recording.partition("-")[2])]
        settings["evaluation"] = {"conditions": [condition]}
    changes = {"stage": "film", "input": job_id, "settings": settings, "made_with": fingerprint("film")}
    return StageJob.model_validate(
        source.model_dump() | changes | {"arguments": {"recording": recording, "episode": episode}}
    )


def _film(services: Services, job_id: JobId, recording: Name, episode: int) -> Job:
    """The finished errand. Until then the answer is 202, and the caller asks again."""
    order = _order(services, job_id, recording, episode)
    with services.database.read() as session:
        job, staffed = session.get(Job, order.id), bool(workers.alive(session))
    if job and job.state == State.SUCCEEDED:
        return job
    if job is None or job.state in (State.FAILED, State.CANCELLED):
        with services.database.write() as session:
            lifecycle.send_on_errand(session, order)
    if job and job.state == State.FAILED:
        raise HTTPException(409, f"The episode could not be drawn. {job.error}")
    detail = "A worker is drawing the episode." if staffed else "Waiting for a worker to draw the episode."
    raise HTTPException(202, detail, {"Retry-After": "1"})


Film = Annotated[Job, Depends(_film)]


def _file(services: Services, job: Job, name: str) -> FilePath:
    return files.attempt_folder(services.settings.home, job.id, job.attempt) / name


@router.get("/cameras.json")
def camera_layout(film: Film) -> Response:
    """The number and size of the frames in `cameras.png`. 202 until a worker has drawn them."""
    return JSONResponse({key: (film.result or {})[key] for key in ("frames", "columns", "width", "height")})


@router.get("/cameras.png")
def camera_sheet(services: Services, film: Film) -> Response:
    """Both cameras at every step, in rows. 202 until a worker has drawn them."""
    return FileResponse(_file(services, film, CAMERA_SHEET))


@router.get("/replay.mp4")
def movie(services: Services, film: Film, episode: int) -> Response:
    """The view from above, the cameras and the force, in real time. 202 until a worker has drawn it."""
    return FileResponse(_file(services, film, MOVIE), headers=attachment(f"episode-{episode}", "mp4"))
