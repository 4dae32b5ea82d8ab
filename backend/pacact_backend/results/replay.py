"""The HTTP API of the replay: one episode under several policies."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from pacact_backend.results import service
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id
from pacact_engine.analysis import replay
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.core.layout import VALIDATION, table_name
from pacact_engine.spec.labels import short_label

router = APIRouter(tags=["results"])


def _demos_job(outputs: Outputs, job_id: str) -> str | None:
    """Return the job that collected the demonstrations from which a job's policy learnt."""
    collected = (job.id for job in outputs.plan.chain(job_id) if job.stage == "collect")
    return next((job_id for job_id in collected if job_id in outputs.results), None)


def _variant_of(outputs: Outputs, job_id: str) -> str:
    """Return the first variant that needs a job."""
    return next(run.variant for run in outputs.plan.runs if job_id in run.jobs.values())


@router.get("/experiments/{experiment_id}/replay")
def episode_replay(
    services: Services,
    experiment_id: Id,
    seed: int | None = None,
    condition: str | None = None,
    episode: int | None = None,
    protocol: Literal["completion", "force", "validation"] = "completion",
    pair: bool = False,
    left: str | None = None,
    right: str | None = None,
) -> Response:
    """One episode's steps under each variant. With `validation`: at each validation so far.

    `variants` names them all, and `protocols` those that have episodes. With `pair`, `tracks` holds two different
    variants: `right`, by default the last, and `left`, by default the one that it started from or the first.
    """
    outputs = service.load_outputs(services, experiment_id, without_damaged=True)
    validations = service.validations(services, outputs, seed)
    if protocol == VALIDATION:
        recordings = list(validations)
    else:
        recordings = replay.tested(outputs, outputs.select(seed, condition, prefer=protocol))
    if not recordings:
        kind = VALIDATION if protocol == VALIDATION else "test"
        raise HTTPException(404, f"No such {kind} episodes have finished.")

    protocols = list(dict.fromkeys(row["protocol"] for row in outputs.rows))
    if protocol == VALIDATION or any(validations):
        protocols.append(VALIDATION)
    shown = replay.pair(recordings, left, right) if pair else recordings
    services.database.store.prefetch(
        recording.folder / table_name(recording.name, table)
        for recording in shown
        for table in ("episodes", "steps", "poses")
    )
    answer = replay.replay(outputs.task, shown, episode)
    for track in answer["tracks"]:
        can_trace = answer["drawing"] and "x_mm" in (track["path"] or ())
        track["demos_job"] = _demos_job(outputs, track["job"]) if can_trace else None
        # A validation's label is not a variant's.
        track["run_variant"] = (
            _variant_of(outputs, track["job"]) if protocol == VALIDATION else track["variant"]
        )
    labels = {recording.label: short_label(recording.label) for recording in recordings}
    return JSONResponse(answer | {"variants": list(labels), "labels": labels, "protocols": protocols})
