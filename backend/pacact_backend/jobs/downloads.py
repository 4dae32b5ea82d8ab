"""A job's dataset, and its checkpoint in each format with its card."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy import select

from pacact_backend.db.models import Job, State
from pacact_backend.jobs import lifecycle, on_demand, packing
from pacact_backend.jobs.routes import FoundJob
from pacact_backend.web.dependencies import Services
from pacact_backend.web.downloads import Entry, zip_response
from pacact_engine.core.errors import UnreadableError
from pacact_engine.core.layout import DATASET, EXPORTED, POLICY
from pacact_engine.interop.exporting.card import CARD, card
from pacact_engine.interop.exporting.history import Finished, History
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.assumed_limits import read_limited_config
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.lerobot_config import CONFIG, WEIGHTS, check_exportable, read_config

router = APIRouter(prefix="/jobs/{job_id}", tags=["jobs"])


def output_folder(services: Services, job: Job, name: str, finished: bool = True) -> Path:
    """Name one folder of a job's output, or raise an error that says why it cannot be used. Nothing is fetched."""
    packing.require_whole(services.database, [job.id], packing.inside(name))
    if finished and job.state != State.SUCCEEDED:
        raise HTTPException(409, "This job has not finished.")
    store = services.database.store
    folder = store.folder(job.id, job.attempt)
    # A glance at an unfinished job may be out of date.
    if name not in store.glance(folder) and not store.listing(folder / name):
        raise HTTPException(404, f"This job has no {name}.")
    return folder / name


def _config(services: Services, policy: Path) -> PolicyConfig:
    """Read a checkpoint's config. Its weights are fetched only if its limits have to be worked out from them."""
    store = services.database.store
    store.fetch(policy / CONFIG)
    if not read_config(policy)[0].limits:
        store.fetch(policy)
    return read_limited_config(policy)


def _finished(job: Job) -> Finished:
    return Finished(StageJob.model_validate(job.description), job.result or {})


def _history(services: Services, job_id: str) -> History:
    tests = select(Job).where(Job.input_id == job_id, Job.stage == "evaluate", Job.state == State.SUCCEEDED)
    with services.database.read() as session:
        chain = lifecycle.chain(session, session.get_one(Job, job_id))
        lineage = list(map(_finished, chain))
        finished_tests = list(map(_finished, session.scalars(tests.order_by(Job.position))))
    dataset = services.database.store.folder(chain[0].id, chain[0].attempt) / DATASET
    # A card only takes names from it, and a damaged dataset must not stop a download.
    with suppress(UnreadableError):
        services.database.store.fetch(dataset / "meta")
    return History(lineage=lineage, tests=finished_tests, dataset=dataset)


def _entries(services: Services, job_id: str, folder: Path, name: str) -> list[Entry]:
    """Return the files of one folder of a job's output, under `name`."""
    listed = packing.job_files(services.database, job_id, folder.parent, packing.inside(folder.name))
    return [(name + path.removeprefix(folder.name), content) for path, content in listed.items()]


def _with_card(services: Services, job: Job, kind: str, entries: list[Entry], name: str) -> Response:
    config = _config(services, output_folder(services, job, POLICY, finished=False))
    text = card(config, kind, _history(services, job.id))
    return zip_response(name, [*entries, (f"{name}/{CARD}", text)])


@router.get("/checkpoint.zip")
def checkpoint(services: Services, job: FoundJob) -> Response:
    """The chosen checkpoint. For a job that has not succeeded, the last good one. LeRobot's are as they came."""
    folder = output_folder(services, job, POLICY, finished=False)
    if WEIGHTS not in services.database.store.listing(folder):
        raise HTTPException(409, "This job has no saved weights.")
    name = f"checkpoint-{job.id}"
    entries = _entries(services, job.id, folder, name)
    if _history(services, job.id).lineage[-1].job.is_foreign_checkpoint:
        return zip_response(name, entries)
    return _with_card(services, job, "pacact", entries, name)


@router.get("/exports/{kind}.zip")
def exported(services: Services, job: FoundJob, kind: Literal["onnx", "lerobot"]) -> Response:
    """202 until a worker has written it; 409, with the reason, if the format cannot express the policy."""
    check_exportable(_config(services, output_folder(services, job, POLICY)), kind)
    source = _history(services, job.id).lineage[-1].job
    export = on_demand.order(source, "export", {}, kind=kind)
    folder = on_demand.output(services, export, "export the policy") / EXPORTED
    name = f"{kind}-{job.id}"
    return _with_card(services, job, kind, _entries(services, export.id, folder, name), name)


@router.get("/dataset.zip")
def dataset(services: Services, job: FoundJob) -> Response:
    """As LeRobot stores it: ours as v3.0, and an imported one as it came."""
    name = f"dataset-{job.id}"
    return zip_response(name, _entries(services, job.id, output_folder(services, job, DATASET), name))
