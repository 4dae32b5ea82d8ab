"""The pages of experiments. Under `/live` each gives only its part that changes, which the browser polls."""

import secrets
from typing import Annotated, Any

import yaml
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from pacact_backend.auth.routes import UserId
from pacact_backend.experiments import form, routes, service
from pacact_backend.jobs import workers
from pacact_backend.results.service import comparisons, load_outputs
from pacact_backend.web.dependencies import ExperimentId, Services
from pacact_backend.web.templates import render
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.errors import SpecError
from pacact_engine.spec.resolve import resolve

router = APIRouter(include_in_schema=False)


@router.get("/")
def home() -> Response:
    return RedirectResponse("/experiments", 303)


@router.get("/experiments")
@router.get("/experiments/live")
def experiments(request: Request, services: Services, page: routes.PageNumber = 1) -> Response:
    with services.database.read() as session:
        worker_count = len(workers.alive(session))
    template = "experiments_live.html" if request.url.path.endswith("/live") else "experiments.html"
    return render(request, template, listing=routes.list_experiments(services, page), workers=worker_count)


def _form_page(request: Request, values: FormData, errors: dict[str, list[str]]) -> Response:
    shown: dict[str, Any] = {
        "groups": form.groups(),
        "values": values,
        "errors": errors,
        "once_key": secrets.token_hex(8),
    }
    return render(request, "new_experiment.html", 422 if errors else 200, **shown)


@router.get("/experiments/new")
def new_experiment(request: Request) -> Response:
    return _form_page(request, form.BLANK, {})


async def _form_data(request: Request) -> FormData:
    return await request.form(max_files=0)


@router.post("/experiments/new")
def submit(
    request: Request, services: Services, user_id: UserId, values: Annotated[FormData, Depends(_form_data)]
) -> Response:
    try:
        spec = resolve(form.raw_spec(values))
        experiment_id = service.submit(services.database, spec, user_id, str(values.get("once_key", "")))
    except SpecError as error:
        return _form_page(request, values, form.errors_by_field(error, values))
    services.reconciler.poke()
    return RedirectResponse(f"/experiments/{experiment_id}", 303)


@router.get("/experiments/{experiment_id}")
@router.get("/experiments/{experiment_id}/live")
def experiment(request: Request, services: Services, experiment_id: ExperimentId) -> Response:
    found = routes.show(services, experiment_id)
    outputs = load_outputs(services, experiment_id)
    shown: dict[str, Any] = {
        "experiment": found,
        "comparisons": comparisons(outputs),
        "colours": variant_colours(outputs.plan),
    }
    shown["views"] = list(dict.fromkeys((row["seed"], row["condition"]) for row in outputs.rows))
    if request.url.path.endswith("/live"):
        return render(request, "experiment_live.html", **shown)
    spec_yaml = yaml.safe_dump(found.spec, sort_keys=False, allow_unicode=True)
    return render(request, "experiment.html", spec_yaml=spec_yaml, **shown)


@router.post("/experiments/{experiment_id}/cancel")
def cancel(services: Services, experiment_id: ExperimentId) -> Response:
    routes.cancel(services, experiment_id)
    return RedirectResponse(f"/experiments/{experiment_id}", 303)


@router.post("/experiments/{experiment_id}/resume")
def resume(services: Services, experiment_id: ExperimentId) -> Response:
    routes.resume(services, experiment_id)
    return RedirectResponse(f"/experiments/{experiment_id}", 303)
