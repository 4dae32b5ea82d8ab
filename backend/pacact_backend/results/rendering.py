"""Camera views and videos of recorded episodes. They need MuJoCo, so a worker draws them on request."""

from pathlib import Path as FilePath
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Response
from fastapi.responses import FileResponse, JSONResponse

from pacact_backend.db.models import Job
from pacact_backend.jobs import files, on_demand
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_backend.web.downloads import attachment
from pacact_engine.core.files import read_json, read_table
from pacact_engine.core.layout import CAMERA_SHEET, MOVIE, RESULT, VALIDATION, table_name
from pacact_engine.planning.plan import StageJob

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
    settings = {"scene": source.settings.get("scene", {})}
    if not recording.startswith(VALIDATION):
        condition = source.settings["evaluation"]["conditions"][int(recording.partition("-")[2])]
        settings["evaluation"] = {"conditions": [condition]}
    return on_demand.order(source, "film", settings, recording=recording, episode=episode)


def _film(services: Services, job_id: JobId, recording: Name, episode: int) -> FilePath:
    return on_demand.output(services, _order(services, job_id, recording, episode), "draw the episode")


Film = Annotated[FilePath, Depends(_film)]


@router.get("/cameras.json")
def camera_layout(film: Film) -> Response:
    """The number and size of the frames in `cameras.png`. 202 until a worker has drawn them."""
    result = read_json(film / RESULT)
    return JSONResponse({key: result[key] for key in ("frames", "columns", "width", "height")})


@router.get("/cameras.png")
def camera_sheet(film: Film) -> Response:
    """The cameras at every step, in rows. 202 until a worker has drawn them."""
    if not read_json(film / RESULT)["width"]:
        raise HTTPException(404, "This task has no camera.")
    return FileResponse(film / CAMERA_SHEET)


@router.get("/replay.mp4")
def movie(film: Film, episode: int) -> Response:
    """The view from above, the cameras and the force, in real time. 202 until a worker has drawn it."""
    return FileResponse(film / MOVIE, headers=attachment(f"episode-{episode}", "mp4"))
