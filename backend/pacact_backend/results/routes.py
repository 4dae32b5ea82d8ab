"""The HTTP API of results, for one experiment and for any selection. Each call has whatever has finished."""

import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field, FiniteFloat, Json

from pacact_backend.results import explaining, service
from pacact_backend.results.schemas import Labels, Selection, Verdict, View
from pacact_backend.web.dependencies import Services
from pacact_backend.web.downloads import attachment, zip_response
from pacact_backend.web.schemas import Id
from pacact_engine.analysis.breakdown import Breakdown, breakdown
from pacact_engine.analysis.browsing import EpisodeQuery, RowQuery, browse
from pacact_engine.analysis.comparison import compare
from pacact_engine.analysis.figures import catalog
from pacact_engine.analysis.figures import export as figures
from pacact_engine.analysis.figures.description import panel_json, reduced
from pacact_engine.analysis.groups import grouped
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.tables import export as tables
from pacact_engine.analysis.tables.catalog import TABLES


class FigureQuery(View):
    labels: Json[Labels] | None = Field(None, description="New texts by old ones, as a JSON object.")
    start: FiniteFloat | None = Field(None, description="With `end`, zooms `json` in on part of the x axis.")
    end: FiniteFloat | None = None


def _one(request: Request, services: Services, experiment_id: Id) -> Outputs:
    """What the experiment's page draws leaves damaged tests out, as that page says. All else refuses them."""
    is_drawn = bool(re.search(r"/figures/.*\.json$", request.url.path))
    return service.load_outputs(services, experiment_id, without_damaged=is_drawn)


def _several(services: Services, experiments: Annotated[Selection, Query()]) -> Outputs:
    return service.load_selection(services, experiments)


def _known(kind: str, name: str, names: Any) -> None:
    if name not in names:
        raise HTTPException(404, f"There is no such {kind}. There are: {', '.join(names)}.")


def _shared_routes(load: Callable[..., Outputs]) -> APIRouter:
    shared, loaded = APIRouter(), Depends(load)

    @shared.get("/figures/{name}.{extension}")
    def figure(
        name: str, extension: str, wanted: Annotated[FigureQuery, Query()], outputs: Outputs = loaded
    ) -> Response:
        """As `svg`, `pdf`, `png` or `csv`; or as `json`, the description for drawing, with long curves thinned."""
        _known("figure", name, catalog.NAMES)
        _known("format", extension, [*figures.MEDIA_TYPES, "json"])
        whole = catalog.describe(outputs, name, wanted.seed, wanted.condition)
        shown = figures.edited(whole, wanted.labels or {}, wanted.panels)
        if extension == "json":
            ends = sorted(end for end in (wanted.start, wanted.end) if end is not None)
            panels = [
                panel_json(reduced(one, (ends[0], ends[1]) if ends[1:] else None)) for one in shown.panels
            ]
            return JSONResponse(
                {"title": shown.title, "columns": shown.columns, "names": shown.names, "panels": panels}
            )
        if whole.panels and not shown.panels:
            raise HTTPException(404, f"This figure's panels are numbered 0 to {len(whole.panels) - 1}.")
        if not shown.panels:
            raise HTTPException(404, "This figure has no data yet.")
        headers = attachment(f"{outputs.spec['name']}-{name}", extension)
        return Response(
            figures.export(shown, extension, wanted.size), 200, headers, figures.MEDIA_TYPES[extension]
        )

    @shared.get("/tables/{name}.{extension}")
    def table(name: str, extension: str, baseline: str | None = None, outputs: Outputs = loaded) -> Response:
        """As `csv`, `tex`, `md` or `json`. `baseline` is the variant that `paired` measures from."""
        _known("table", name, TABLES)
        _known("format", extension, [*tables.MEDIA_TYPES, "json"])
        if baseline:
            _known("baseline", baseline, dict.fromkeys(run.variant for run in outputs.plan.runs))
        shown = TABLES[name](outputs, baseline)
        if extension == "json":
            return JSONResponse(shown.json())
        headers = attachment(f"{outputs.spec['name']}-{name}", extension)
        return Response(tables.export(shown, extension), 200, headers, tables.MEDIA_TYPES[extension])

    return shared


router = APIRouter(tags=["results"])
one = APIRouter()
Found = Annotated[Outputs, Depends(_one)]


@one.get("/summary")
def summary(outputs: Found) -> Response:
    """As `summary.json`. Its paths are those inside `archive.zip`."""
    return JSONResponse(outputs.summary())


@one.get("/comparison")
def comparison(outputs: Found) -> Response:
    """By protocol: 95% intervals, paired tests against each starting checkpoint, and means over seeds."""
    protocols = dict.fromkeys(row["protocol"] for row in outputs.rows)
    return JSONResponse({protocol: asdict(compare(outputs, protocol)) for protocol in protocols})


@one.get("/verdict")
def verdict(services: Services, experiment_id: Id) -> Verdict:
    """The results in two or three sentences, and the next experiments that they point to, each with its `spec`."""
    current = explaining.verdict(service.load(services, experiment_id))
    if current is None:
        raise HTTPException(404, "No test has finished, so there is no verdict.")
    return current


@one.get("/failures")
def failures(outputs: Found, wanted: Annotated[RowQuery, Query()]) -> list[Breakdown]:
    """For each variant and condition, its failures by cause: how many, where, and for which starts."""
    return [breakdown(group) for group in grouped(outputs, wanted.rows(outputs))]


@one.get("/archive.zip")
def archive(services: Services, outputs: Found) -> Response:
    """The summary, with the checkpoints, curves and raw steps."""
    return zip_response(f"{outputs.spec['name']}-results", service.archive_entries(services, outputs))


@one.get("/episodes")
def episodes(outputs: Found, wanted: Annotated[EpisodeQuery, Query()]) -> dict[str, Any]:
    """Test episodes, as `{items, total, page, pages}`."""
    return browse(outputs, wanted)


one.include_router(_shared_routes(_one))
router.include_router(one, prefix="/experiments/{experiment_id}")
router.include_router(_shared_routes(_several), prefix="/compare")
