"""A job's dataset, and its checkpoint in each format with its card."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy import select

from pacact_backend.db.models import Job, State
from pacact_backend.jobs import files, lifecycle, on_demand
from pacact_backend.jobs.routes import FoundJob
from pacact_backend.web.dependencies import Services
from pacact_backend.web.downloads import folder_entries, zip_response
from pacact_engine.core.layout import DATASET, EXPORTED, POLICY
from pacact_engine.interop.exporting.card import CARD, Finished, card
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.lerobot_config import check_exportable, read_config

router = APIRouter(prefix="/jobs/{job_id}", tags=["jobs"])


def output_folder(services: Services, job: Job, name: str, finished: bool = True) -> Path:
    if finished and job.state != State.SUCCEEDED:
        raise HTTPException(409, "This job has not finished.")
    if not (folder := files.attempt_folder(services.settings.home, job.id, job.attempt) / name).is_dir():
        raise HTTPException(404, f"This job has no {name}.")
    return folder


def _history(services: Services, job_id: str) -> tuple[list[Finished], list[Finished]]:
    """Its lineage and its tests."""
    tests = select(Job).where(Job.input_id == job_id, Job.stage == "evaluate", Job.state == State.SUCCEEDED)
    with services.database.read() as session:
        both = (
            lifecycle.chain(session, session.get_one(Job, job_id)),
            session.scalars(tests.order_by(Job.position)),
        )
        chain, tested = (
            [(StageJob.model_validate(job.description), job.result or {}) for job in jobs] for jobs in both
        )
    return chain, tested


def _with_card(services: Services, job: Job, kind: str, folder: Path, name: str) -> Response:
    config, _ = read_config(output_folder(services, job, POLICY, finished=False))
    text = card(config, kind, *_history(services, job.id))
    return zip_response(name, [*folder_entries(folder, name), (f"{name}/{CARD}", text)])


@router.get("/checkpoint.zip")
def checkpoint(services: Services, job: FoundJob) -> Response:
    """The chosen checkpoint. For a job that has not succeeded, the last good one."""
    folder = output_folder(services, job, POLICY, finished=False)
    return _with_card(services, job, "pacact", folder, f"checkpoint-{job.id}")


@router.get("/exports/{kind}.zip")
def exported(services: Services, job: FoundJob, kind: Literal["onnx", "lerobot"]) -> Response:
    """202 until a worker has written it; 409, with the reason, if the format cannot express the policy."""
    check_exportable(read_config(output_folder(services, job, POLICY))[0], kind)
    (source, _) = _history(services, job.id)[0][-1]
    folder = on_demand.output(services, on_demand.order(source, "export", {}, kind=kind), "export the policy")
    return _with_card(services, job, kind, folder / EXPORTED, f"{kind}-{job.id}")


@router.get("/dataset.zip")
def dataset(services: Services, job: FoundJob) -> Response:
    """As LeRobot stores it: ours as v3.0, and an imported one as it came."""
    name = f"dataset-{job.id}"
    return zip_response(name, folder_entries(output_folder(services, job, DATASET), name))
