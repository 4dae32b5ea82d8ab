"""The HTTP API of the replay: one episode under several policies."""

from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse
from sqlalchemy import select

from pacact_backend.db.models import Job
from pacact_backend.jobs import files
from pacact_backend.results import service
from pacact_backend.web.dependencies import Parts, Services
from pacact_backend.web.schemas import Id
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.replay import Recording, replay, tested
from pacact_engine.core.layout import VALIDATION, table_name
from pacact_engine.spec.catalog import STAGES

router = APIRouter(tags=["results"])


def _validations(parts: Parts, outputs: Outputs, seed: int | None) -> Iterator[Recording]:
    """Yield every validation that the training jobs of one seed have stored so far."""
    plan, colours = outputs.plan, variant_colours(outputs.plan)
    seed = plan.runs[0].seed if seed is None else seed
    variants: dict[str, str] = {}
    for run in plan.runs:
        for job_id in run.jobs.values():
            if run.seed == seed and plan.jobs[job_id].stage != "evaluate":
                variants.setdefault(job_id, run.variant)
    with parts.database.read() as session:
        started = select(Job.id, Job.attempt).where(Job.id.in_(variants), Job.attempt > 0)
        attempts = dict(session.execute(started).all())
    for job_id, variant in variants.items():
        if job_id not in attempts:
            continue
        folder = files.attempt_folder(parts.settings.home, job_id, attempts[job_id])
        paths = folder.glob(table_name(f"{VALIDATION}-*", "episodes"))
        for step in sorted(int(path.name.split("-")[1]) for path in paths):
            label = f"{STAGES[plan.jobs[job_id].stage].title} {variant} at {step:,}"
            yield Recording(label, colours[variant], job_id, folder, f"{VALIDATION}-{step}")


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

    `variants` names them all. With `pair`, `tracks` holds only `left` and `right`, by default the first and last.
    """
    outputs = service.load_outputs(services, experiment_id, without_damaged=True)
    if protocol == "validation":
        recordings = list(_validations(services, outputs, seed))
    else:
        recordings = tested(outputs, outputs.select(seed, condition, prefer=protocol))
    if not recordings:
        raise HTTPException(
            404, f"No such {'validation' if protocol == 'validation' else 'test'} episodes have finished."
        )
    by_label = {recording.label: recording for recording in recordings}
    if pair and len(recordings) > 1:
        recordings = [by_label.get(left or "", recordings[0]), by_label.get(right or "", recordings[-1])]
    return JSONResponse(replay(outputs.spec["task"], recordings, episode) | {"variants": list(by_label)})
