"""The HTTP API of datasets, imported or collected."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import FileResponse, JSONResponse

from pacact_backend.db.models import Job
from pacact_backend.imports.schemas import DatasetDetail
from pacact_backend.jobs import on_demand
from pacact_backend.jobs.downloads import output_folder
from pacact_backend.jobs.routes import FoundJob
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id
from pacact_engine.analysis.figures.description import panel_json, reduced
from pacact_engine.analysis.figures.signals import signal_panel
from pacact_engine.core.layout import DATASET, PREVIEW
from pacact_engine.data.combining import corrections
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.survey import shown_signals, statistics
from pacact_engine.planning.fitting import fits
from pacact_engine.planning.plan import StageJob
from pacact_engine.spec.catalog import STAGES

router = APIRouter(prefix="/datasets/{job_id}", tags=["datasets"])


@lru_cache(8)
def _opened(folder: Path) -> Dataset:
    """A finished job never changes."""
    return Dataset(folder)


@lru_cache(8)
def _statistics(dataset: Dataset) -> list[dict[str, Any]]:
    return [row._asdict() for row in statistics(dataset)]


@lru_cache(8)
def _count_corrections(dataset: Dataset) -> int:
    return len(corrections(dataset))


def _dataset(services: Services, job: FoundJob) -> Dataset:
    folder = output_folder(services, job, DATASET)
    return _opened(services.database.store.fetch(folder, with_videos=False))


def _source(services: Services, job: FoundJob) -> StageJob:
    with services.database.read() as session:
        return StageJob.model_validate(session.get_one(Job, job.id).description)


Opened = Annotated[Dataset, Depends(_dataset)]
Source = Annotated[StageJob, Depends(_source)]


def _episode(dataset: Opened, episode: Id) -> int:
    if episode >= len(dataset.lengths):
        raise HTTPException(404, f"The episodes are numbered from 0 to {len(dataset.lengths) - 1}.")
    return episode


Episode = Annotated[int, Depends(_episode)]


def name_of(source: StageJob) -> str:
    """Return a dataset's name: the one that it was imported with, or else its stage and task."""
    if source.stage == "dataset":
        return source.arguments["name"]
    return f"{STAGES[source.stage].title}: {source.task}"


@router.get("")
def show_dataset(dataset: Opened, source: Source) -> DatasetDetail:
    """Describe a dataset, with statistics of its signals."""
    is_imported = source.stage == "dataset"
    unused = [key for key in dataset.observations if key not in dataset.inputs]
    return DatasetDetail.model_validate(
        dataset.describe()
        | {
            "id": source.id,
            "name": name_of(source),
            "fits": fits(source.arguments) if is_imported else {source.task: []},
            "inputs": dataset.inputs,
            "unused": unused if is_imported else [],
            "signals": {key: dataset.size(key) for key in dataset.signals},
            "corrections": _count_corrections(dataset),
            "origin": dataset.origin,
            "renaming": dataset.renaming,
            "cameras": {camera: dataset.features[camera].shape for camera in dataset.cameras},
            "lengths": dataset.lengths.tolist(),
            "statistics": _statistics(dataset),
        }
    )


@router.get("/episodes/{episode}")
def signals(dataset: Opened, number: Episode) -> Response:
    """Each signal over time, as the panels of a figure."""
    panels = [
        signal_panel(key, dataset.names(key), dataset.episode(number, key), dataset.fps)
        for key in shown_signals(dataset)
    ]
    return JSONResponse({"panels": [panel_json(reduced(panel)) for panel in panels]})


@router.get("/episodes/{episode}/video.mp4")
def video(services: Services, dataset: Opened, source: Source, number: Episode) -> Response:
    """The cameras side by side, as H.264. 202 until a worker has made it."""
    if not dataset.cameras:
        raise HTTPException(404, "This dataset has no cameras.")
    planned = on_demand.order(source, "preview", {}, episode=number)
    folder = on_demand.output(services, planned, "convert the video")
    return FileResponse(services.database.store.fetch(folder / PREVIEW))
