"""The HTTP API of results. Each call answers with whatever has finished so far."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import JSONResponse
from pydantic import FiniteFloat

from pacact_backend.results import service
from pacact_backend.web.dependencies import ExperimentId, Services
from pacact_backend.web.downloads import attachment, zip_response
from pacact_engine.analysis.figures import catalog
from pacact_engine.analysis.figures.description import Figure, panel_json, reduced
from pacact_engine.analysis.figures.export import MEDIA_TYPES, export
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.replay import replay

router = APIRouter(prefix="/experiments/{experiment_id}", tags=["results"])

Seed = Annotated[int | None, Query(description="A training seed. By default the first that has been tested.")]
Condition = Annotated[str | None, Query(description="A condition's name. By default the first.")]


def _outputs(services: Services, experiment_id: ExperimentId) -> Outputs:
    return service.load_outputs(services, experiment_id)


Found = Annotated[Outputs, Depends(_outputs)]


def _figure(outputs: Found, name: str, seed: Seed = None, condition: Condition = None) -> Figure:
    if name not in catalog.NAMES:
        raise HTTPException(404, f"There is no such figure. The names are: {', '.join(catalog.NAMES)}.")
    return catalog.describe(outputs, name, seed, condition)


Described = Annotated[Figure, Depends(_figure)]


@router.get("/summary")
def summary(outputs: Found) -> dict[str, Any]:
    """As `summary.json`. Its paths are those inside `archive.zip`."""
    return outputs.summary()


@router.get("/comparison")
def comparison(outputs: Found) -> dict[str, Any]:
    """By protocol: 95% intervals, paired tests against each starting checkpoint, and means over seeds."""
    return {protocol: asdict(table) for protocol, table in service.comparisons(outputs).items()}


@router.get("/archive.zip")
def archive(outputs: Found) -> Response:
    """The summary, with the checkpoints, curves and raw steps."""
    return zip_response(f"{outputs.spec['name']}-results", service.archive_entries(outputs))


@router.get("/figures/{name}.json")
def figure_description(
    figure: Described, start: FiniteFloat | None = None, end: FiniteFloat | None = None
) -> Response:
    """The figure for drawing, with long curves thinned. `start` and `end` zoom in on part of the x axis."""
    window = None if start is None or end is None else (min(start, end), max(start, end))
    panels = [panel_json(reduced(panel, window)) for panel in figure.panels]
    return JSONResponse({"title": figure.title, "columns": figure.columns, "panels": panels})


@router.get("/figures/{name}.{extension}")
def figure_file(outputs: Found, figure: Described, name: str, extension: str) -> Response:
    """The figure as `svg`, `pdf`, `png` or `csv`."""
    if extension not in MEDIA_TYPES:
        raise HTTPException(404, f"There is no such format. The formats are: {', '.join(MEDIA_TYPES)}.")
    if not figure.panels:
        raise HTTPException(404, "This figure has no data yet.")
    headers = attachment(f"{outputs.spec['name']}-{name}", extension)
    return Response(export(figure, extension), media_type=MEDIA_TYPES[extension], headers=headers)


@router.get("/replay")
def episode_replay(
    outputs: Found, seed: Seed = None, condition: Condition = None, episode: int | None = None
) -> Response:
    """One test episode under each variant: the tip's path, in mm from the part's centre, and the force."""
    if not (rows := outputs.select(seed, condition, prefer="completion")):
        raise HTTPException(404, "No such test episodes have finished.")
    return JSONResponse(replay(outputs, rows, episode))
