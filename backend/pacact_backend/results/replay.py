"""The HTTP API of the replay: one episode under several policies."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from pacact_backend.results import service
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id
from pacact_engine.analysis.replay import replay, tested

router = APIRouter(tags=["results"])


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
        recordings = list(service.validations(services, outputs, seed))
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
