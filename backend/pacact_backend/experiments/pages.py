"""The pages of experiments. Under `/live` each gives only its part that changes, which the browser polls."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from pacact_backend.db.models import Experiment
from pacact_backend.experiments import routes, views
from pacact_backend.experiments.listing import Listing
from pacact_backend.jobs import manifests, workers
from pacact_backend.results.explaining import verdict
from pacact_backend.results.failures import sorted_failures
from pacact_backend.results.overview import overview, without_tables
from pacact_backend.results.service import load, load_outputs, validations
from pacact_backend.review.routes import comments
from pacact_backend.store.errors import StoreError
from pacact_backend.team.account import users
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.schemas import Id
from pacact_backend.web.templates import render
from pacact_engine.analysis.browsing import EpisodeQuery, browse
from pacact_engine.analysis.causes import cause_title, possible_causes
from pacact_engine.analysis.course import course_of
from pacact_engine.analysis.episodes import END_REASONS, largest_peak_n
from pacact_engine.analysis.headline import GRADES
from pacact_engine.analysis.palette import variant_colours

router = APIRouter(include_in_schema=False)


class Pages(BaseModel):
    """Which pages of a large experiment's stages and results are shown."""

    stages: int = Field(1, ge=1)
    results: int = Field(1, ge=1)


@router.get("/")
def home() -> Response:
    return RedirectResponse("/experiments", 303)


@router.get("/experiments")
@router.get("/experiments/live")
def experiments(request: Request, services: Services, wanted: Annotated[Listing, Query()]) -> Response:
    with services.database.read() as session:
        shown: dict[str, Any] = {"workers": len(workers.alive(session)), "wanted": wanted, "grades": GRADES}
    shown["listing"] = routes.list_experiments(services, wanted)
    if request.url.path.endswith("/live"):
        return render(request, "experiments_live.html", **shown)
    return render(request, "experiments.html", tags=routes.tags(services), users=users(services), **shown)


@router.get("/experiments/{experiment_id}")
@router.get("/experiments/{experiment_id}/live")
def experiment(
    request: Request, services: Services, experiment_id: Id, pages: Annotated[Pages, Query()]
) -> Response:
    is_poll = request.url.path.endswith("/live")
    if not is_poll:
        manifests.check_experiments(services.database, [experiment_id])
    with services.database.read() as session:
        stored = found(session, Experiment, experiment_id)
        detail, stages = views.paged_detail(session, stored, services.database.store, pages.stages)
    loaded = load(services, experiment_id, without_damaged=True)
    try:
        results, judged = overview(loaded, pages.results), verdict(loaded)
    except StoreError as error:
        results, judged = without_tables(loaded, str(error)), None
    shown: dict[str, Any] = {
        "experiment": detail,
        "stages": stages,
        "results": results,
        "verdict": judged,
        "validated": any(validations(services, loaded.outputs, None)),
    }
    if is_poll:
        return render(request, "experiment_live.html", **shown)
    return render(request, "experiment.html", comments=comments(services, experiment_id), **shown)


@router.get("/experiments/{experiment_id}/comments")
def comment_list(request: Request, services: Services, experiment_id: Id) -> Response:
    return render(request, "comments.html", comments=comments(services, experiment_id))


@router.get("/experiments/{experiment_id}/lineage")
def lineage(request: Request, services: Services, experiment_id: Id) -> Response:
    detail = routes.show(services, experiment_id)
    return render(
        request, "lineage.html", experiment=detail, lineages=routes.origins(services, experiment_id)
    )


@router.get("/experiments/{experiment_id}/episodes")
def episodes(
    request: Request, services: Services, experiment_id: Id, wanted: Annotated[EpisodeQuery, Query()]
) -> Response:
    manifests.check_experiments(services.database, [experiment_id])
    outputs = load_outputs(services, experiment_id)
    has_force = largest_peak_n(outputs.rows) is not None
    if not has_force and wanted.sort in ("peak", "reading"):
        wanted = wanted.model_copy(update={"sort": "episode"})
    listing = browse(outputs, wanted)
    keys: Final = ("variant", "seed", "condition", "protocol")
    course = course_of(outputs.task)
    return render(
        request,
        "episodes.html",
        experiment=routes.show(services, experiment_id),
        choices={key: list(dict.fromkeys(row[key] for row in outputs.rows)) for key in keys},
        colours=variant_colours(outputs.plan),
        wanted=wanted.model_copy(update={"protocol": wanted.protocol or outputs.main_protocol}),
        listing=listing,
        measured={name for item in listing["items"] for name, value in item.items() if value is not None},
        has_force=has_force,
        reasons=END_REASONS,
        causes={cause: cause_title(cause, course) for cause in possible_causes(course)},
        failures=sorted_failures(outputs, wanted.rows(outputs)),
    )
