"""The page that compares any selection of experiments."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from pacact_backend.db.models import Experiment
from pacact_backend.experiments.views import items
from pacact_backend.jobs import manifests
from pacact_backend.results.schemas import Selection
from pacact_backend.results.service import load_selection
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.templates import render
from pacact_engine.analysis.figures.catalog import unmeasured
from pacact_engine.analysis.tables.catalog import TABLES

router = APIRouter(include_in_schema=False)


@router.get("/compare")
def compare(
    request: Request,
    services: Services,
    experiments: Annotated[Selection, Query()],
    baseline: str | None = None,
) -> Response:
    manifests.check_experiments(services.database, experiments)
    outputs = load_selection(services, experiments)
    with services.database.read() as session:
        chosen = items(session, [found(session, Experiment, number) for number in dict.fromkeys(experiments)])
    shown: dict[str, Any] = {
        # The table `validation` reads every job's curves, so the page only links to it.
        "tables": {name: make(outputs, baseline) for name, make in TABLES.items() if name != "validation"},
        "unmeasured": unmeasured(outputs),
        "is_swept": any(map(outputs.plan.swept, outputs.plan.runs)),
        "choices": {
            key: list(dict.fromkeys(row[key] for row in outputs.rows))
            for key in ("variant", "seed", "condition")
        },
    }
    # Without a task, only real trials give a variant something to compare.
    variants = [*shown["choices"]["variant"], *(trials.variant for trials in outputs.real if trials.run)]
    shown["choices"]["variant"] = list(dict.fromkeys(variants))
    return render(request, "compare.html", experiments=chosen, baseline=baseline, **shown)
