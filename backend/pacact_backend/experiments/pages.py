"""The pages of experiments. Under `/live` each gives only its part that changes, which the browser polls."""

from typing import Annotated, Any, Final

import yaml
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from pacact_backend.experiments import routes
from pacact_backend.experiments.listing import Listing
from pacact_backend.jobs import manifests, workers
from pacact_backend.results.service import comparisons, load_outputs, validations
from pacact_backend.review.routes import comments
from pacact_backend.team.account import users
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id
from pacact_backend.web.templates import render
from pacact_engine.analysis.browsing import EpisodeQuery, browse
from pacact_engine.analysis.episodes import END_REASONS, largest_peak_n
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.tables.catalog import TABLES

router = APIRouter(include_in_schema=False)


@router.get("/")
def home() -> Response:
    return RedirectResponse("/experiments", 303)


@router.get("/experiments")
@router.get("/experiments/live")
def experiments(request: Request, services: Services, wanted: Annotated[Listing, Query()]) -> Response:
    with services.database.read() as session:
        shown: dict[str, Any] = {"workers": len(workers.alive(session)), "wanted": wanted}
    shown["listing"] = routes.list_experiments(services, wanted)
    if request.url.path.endswith("/live"):
        return render(request, "experiments_live.html", **shown)
    return render(request, "experiments.html", tags=routes.tags(services), users=users(services), **shown)


@router.get("/experiments/{experiment_id}")
@router.get("/experiments/{experiment_id}/live")
def experiment(request: Request, services: Services, experiment_id: Id) -> Response:
    if not request.url.path.endswith("/live"):
        manifests.check_experiments(services.database, [experiment_id])
    found = routes.show(services, experiment_id)
    outputs = load_outputs(services, experiment_id, without_damaged=True)
    shown: dict[str, Any] = {
        "experiment": found,
        "comparisons": comparisons(outputs),
        "colours": variant_colours(outputs.plan),
        "offline": TABLES["offline"](outputs, None),
        "forecasts": TABLES["forecasts"](outputs, None),
        "validated": bool(validations(services, outputs, None)),
        "views": list(dict.fromkeys((row["seed"], row["condition"]) for row in outputs.rows)),
    }
    if request.url.path.endswith("/live"):
        return render(request, "experiment_live.html", **shown)
    spec_yaml = yaml.safe_dump(found.spec, sort_keys=False, allow_unicode=True)
    return render(
        request, "experiment.html", spec_yaml=spec_yaml, comments=comments(services, experiment_id), **shown
    )


@router.get("/experiments/{experiment_id}/comments")
def comment_list(request: Request, services: Services, experiment_id: Id) -> Response:
    return render(request, "comments.html", comments=comments(services, experiment_id))


@router.get("/experiments/{experiment_id}/lineage")
def lineage(request: Request, services: Services, experiment_id: Id) -> Response:
    found = routes.show(services, experiment_id)
    return render(request, "lineage.html", experiment=found, lineages=routes.origins(services, experiment_id))


@router.get("/experiments/{experiment_id}/episodes")
def episodes(
    request: Request, services: Services, experiment_id: Id, wanted: Annotated[EpisodeQuery, Query()]
) -> Response:
    manifests.check_experiments(services.database, [experiment_id])
    outputs = load_outputs(services, experiment_id)
    listing = browse(outputs, wanted)
    keys: Final = ("variant", "seed", "condition", "protocol")
    return render(
        request,
        "episodes.html",
        experiment=routes.show(services, experiment_id),
        choices={key: list(dict.fromkeys(row[key] for row in outputs.rows)) for key in keys},
        colours=variant_colours(outputs.plan),
        wanted=wanted.model_copy(update={"protocol": wanted.protocol or outputs.main_protocol}),
        listing=listing,
        measured={name for item in listing["items"] for name, value in item.items() if value is not None},
        has_force=largest_peak_n(outputs.rows) is not None,
        reasons=END_REASONS,
    )
