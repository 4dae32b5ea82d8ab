"""Rendering a recorded episode, and tracing the demonstrations. Both need the simulator, so a worker does them."""

from dataclasses import dataclass
from pathlib import Path as FilePath
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import FileResponse, JSONResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, ExperimentJob, Job, State
from pacact_backend.experiments.plans import plan_of
from pacact_backend.jobs import on_demand
from pacact_backend.store.base import Store
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_backend.web.downloads import attachment
from pacact_engine.core.files import read_json, read_table
from pacact_engine.core.layout import CAMERA_SHEET, MOVIE, OBSERVED_SHEET, RESULT, VALIDATION, table_name
from pacact_engine.planning.plan import StageJob
from pacact_engine.spec.labels import short_label
from pacact_engine.spec.stages import RENDER_EPISODE, STAGES, TRACE_DEMOS
from pacact_engine.spec.tasks import TASKS

router = APIRouter(prefix="/jobs/{job_id}", tags=["results"])

_EPISODE = "/recordings/{recording}/{episode}"
_LAYOUT = ("frames", "columns", "width", "height", "problem", "observed")

Name = Annotated[
    str, Path(pattern=r"^(completion|force|validation)-[0-9]{1,10}$", description="From a replay's track.")
]
Variant = Annotated[
    str | None,
    Query(description="Which of the policy's labels to use, if it has several. By default the first."),
]


@dataclass(frozen=True)
class Rendered:
    """An episode that a worker has rendered."""

    store: Store
    folder: FilePath
    name: str
    """For a download. It names the policy, and differs between any two episodes."""

    def file(self, name: str) -> FilePath:
        """Fetch one of its files, if it has that."""
        return self.store.fetch(self.folder / name)


def _installed(job: Job) -> StageJob:
    source = StageJob.model_validate(job.description)
    if source.task not in TASKS:
        raise HTTPException(404, f"The task {source.task} is not installed, so nothing of it can be drawn.")
    return source


def _policy_name(session: Session, job_id: str, variant: str | None) -> str:
    """Name the policy that a job trained or tested. Experiments that share the job may label it differently."""
    sharing = select(Experiment).join(ExperimentJob).where(ExperimentJob.job_id == job_id)
    for experiment in session.scalars(sharing.order_by(Experiment.id)):
        for run in plan_of(session, experiment).runs:
            if job_id in run.jobs.values() and variant in (None, run.variant):
                return f"{short_label(run.variant)}, seed {run.seed}"
    if variant is not None:
        raise HTTPException(404, "No experiment gives this job's policy that label.")
    return f"The policy of job {job_id}"


def _rendered(
    services: Services, job_id: JobId, recording: Name, episode: int, variant: Variant = None
) -> Rendered:
    with services.database.read() as session:
        job = found(session, Job, job_id)
        source = _installed(job)
        policy = _policy_name(session, job_id, variant)
    store = services.database.store
    poses = store.fetch(store.folder(job_id, job.attempt) / table_name(recording, "poses"))
    if not poses.exists() or episode not in read_table(poses)["episode"].tolist():
        raise HTTPException(404, "This job has recorded no step of such an episode.")

    protocol, _, number = recording.partition("-")
    settings = {"scene": source.settings.get("scene", {})}
    if protocol == VALIDATION:
        title = f"{policy} · {STAGES[source.stage].title}, validation at {int(number):,}"
    else:
        condition = source.settings["evaluation"]["conditions"][int(number)]
        settings["evaluation"] = {"conditions": [condition]}
        title = f"{policy} · {condition['name']}, {protocol} protocol"
    order = on_demand.order(
        source, RENDER_EPISODE, settings, recording=recording, episode=episode, title=title
    )
    # A file's name drops punctuation, which may be all that tells two labels apart.
    name = f"{title} episode {episode} {job_id[:6]}"
    return Rendered(store, on_demand.output(services, order, "render the episode"), name)


Episode = Annotated[Rendered, Depends(_rendered)]


@router.get(f"{_EPISODE}/cameras.json")
def layout(rendered: Episode) -> Response:
    """The frames in `cameras.png`, and as `observed` those in the other sheets. 202 until a worker has drawn them."""
    result = read_json(rendered.file(RESULT))
    return JSONResponse({key: result[key] for key in _LAYOUT})


@router.get(f"{_EPISODE}/cameras.png")
def camera_sheet(rendered: Episode) -> Response:
    """The cameras at every step, in rows. 202 until a worker has drawn them."""
    path = rendered.file(CAMERA_SHEET)
    if not path.exists():
        raise HTTPException(404, "This task has no camera.")
    return FileResponse(path)


@router.get(f"{_EPISODE}/observed-{{sheet}}.png")
def observed_sheet(rendered: Episode, sheet: Annotated[int, Path(ge=0, lt=100_000)]) -> Response:
    """The images that the policy was given, a row for each time it looked. 202 until a worker has drawn them."""
    path = rendered.file(OBSERVED_SHEET.format(sheet=sheet))
    if not path.exists():
        raise HTTPException(404, "This episode has no such sheet of the policy's images.")
    return FileResponse(path)


@router.get(f"{_EPISODE}/replay.mp4")
def movie(rendered: Episode) -> Response:
    """The view from above, the cameras and the force, in real time. 202 until a worker has drawn it."""
    return FileResponse(rendered.file(MOVIE), headers=attachment(rendered.name, "mp4"))


@router.get("/demonstrations.json")
def demonstrations(services: Services, job_id: JobId) -> Response:
    """The paths of up to 50 demonstrations that the job collected, from above. 202 until a worker has traced them."""
    with services.database.read() as session:
        job = found(session, Job, job_id)
        source = _installed(job)
    if source.stage != "collect" or job.state != State.SUCCEEDED:
        raise HTTPException(404, "This job has collected no demonstrations.")
    order = on_demand.order(source, TRACE_DEMOS, source.settings)
    folder = on_demand.output(services, order, "trace the demonstrations")
    result = read_json(services.database.store.fetch(folder / RESULT))
    return JSONResponse({"paths_mm": result["paths_mm"]})
