"""The HTTP API for curating datasets: the episodes that stand out, and a new dataset from parts of others."""

import shutil
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from pacact_backend.auth.access import Me
from pacact_backend.db.models import Job
from pacact_backend.imports import datasets, service
from pacact_backend.imports.schemas import Uploaded
from pacact_backend.jobs import on_demand, packing
from pacact_backend.jobs.downloads import output_folder
from pacact_backend.jobs.routes import FoundJob
from pacact_backend.web import uploads
from pacact_backend.web.dependencies import Parts, Services, found
from pacact_backend.web.schemas import Body, Id, Line
from pacact_engine.core.files import read_table
from pacact_engine.core.layout import DATASET
from pacact_engine.data import flags
from pacact_engine.data.camera_changes import CAMERA_CHANGES
from pacact_engine.data.combining import Combination
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.origin import Source
from pacact_engine.interop.importing.combined import combining_job, source_folder
from pacact_engine.interop.importing.finding import Found
from pacact_engine.planning.plan import StageJob
from pacact_engine.spec.fields import JOB_ID

router = APIRouter(prefix="/datasets", tags=["datasets"])

MAX_SOURCES = 32


class Flag(BaseModel):
    """One way in which an episode stands out."""

    episode: int
    kind: flags.Kind
    reason: str


class Flags(BaseModel):
    """The episodes that stand out from a dataset's others."""

    flags: list[Flag]
    is_too_small: bool
    """Whether it has too few episodes to show what is usual. Only a camera that never changes is then flagged."""
    cameras_pending: str | None
    """Why its cameras have not been checked yet. Ask again."""


class Part(Body):
    """One dataset's share in a new one."""

    id: Annotated[str, Field(pattern=JOB_ID)]
    leave_out: list[Id] = []  # noqa: RUF012 (pydantic copies defaults)
    corrections_only: bool | None = Field(
        None,
        description="Keeps only the stretches in which a person had control. By default, if any are marked.",
    )


class NewDataset(Body):
    """A dataset to make from one or more others."""

    name: Annotated[Line, Field(min_length=1)]
    sources: list[Part] = Field(min_length=1, max_length=MAX_SOURCES)
    inputs: dict[Line, Line] | None = Field(
        None,
        description="The sources' key for each input, as in `observation.force`. By default the first's own.",
    )


_signal_flags = lru_cache(8)(flags.signal_flags)


@lru_cache(8)
def _camera_flags(dataset: Dataset, changes: Path) -> list[flags.Flag]:
    return flags.camera_flags(dataset, read_table(changes))


def _camera_changes(parts: Parts, job: Job, source: StageJob) -> Path:
    """Return the import's own table. An import that has none gets a job of its own to make one."""
    store = parts.database.store
    folder = store.folder(job.id, job.attempt)
    if CAMERA_CHANGES in store.glance(folder):
        packing.require_whole(parts.database, [job.id], CAMERA_CHANGES.__eq__)
    else:
        folder = on_demand.output(parts, on_demand.order(source, "survey", {}), "check the cameras")
    return store.fetch(folder / CAMERA_CHANGES)


@router.get("/{job_id}/flags")
def episode_flags(
    services: Services, job: FoundJob, dataset: datasets.Opened, source: datasets.Source
) -> Flags:
    """The episodes whose length, start, cameras or actions stand out."""
    raised = _signal_flags(dataset)
    pending = None
    # A simulated camera cannot freeze.
    if dataset.cameras and source.stage == "dataset":
        try:
            raised = sorted([*raised, *_camera_flags(dataset, _camera_changes(services, job, source))])
        except HTTPException as answer:
            if answer.status_code != 202:
                raise
            pending = answer.detail
    return Flags(
        flags=[Flag(**flag._asdict()) for flag in raised],
        is_too_small=len(dataset.lengths) < flags.LEAST_EPISODES,
        cameras_pending=pending,
    )


def _combine(parts: Parts, wanted: NewDataset, user_id: int, scratch: Path) -> Uploaded:
    store = parts.database.store
    job_ids = [part.id for part in wanted.sources]
    if len(set(job_ids)) < len(job_ids):
        raise HTTPException(
            409, "Give each dataset once. Copies of an episode would be both trained and tested on."
        )
    folders, sources = [], []
    for part in wanted.sources:
        with parts.database.read() as session:
            job = found(session, Job, part.id)
            name = datasets.name_of(StageJob.model_validate(job.description))
        folders.append(output_folder(parts, job, DATASET))
        sources.append(Source(name=name, leave_out=part.leave_out, corrections_only=part.corrections_only))
    opened = [Dataset(store.fetch(folder, with_videos=False)) for folder in folders]
    planned = combining_job(Combination(opened, sources, wanted.inputs), job_ids, wanted.name)

    size_bytes = sum(stat.size_bytes for folder in folders for stat in store.listing(folder).values())
    if size_bytes > shutil.disk_usage(scratch).free / 2:
        raise HTTPException(409, f"The disk has no room for two copies of {size_bytes / 1e9:,.3g} GB.")
    upload = scratch / "sources"
    for index, folder in enumerate(folders):
        shutil.copytree(store.fetch(folder), source_folder(upload, index))
    return service.queue(parts, Found("dataset", upload, planned.arguments["digest"]), planned, user_id)


@router.post("", status_code=201)
async def combine(services: Services, user: Me, wanted: NewDataset) -> Uploaded:
    """Make a new dataset from chosen episodes and inputs of one or more. It appears among the imports."""
    async with uploads.scratch_folder(services) as scratch:
        return await run_in_threadpool(_combine, services, wanted, user.id, scratch)
