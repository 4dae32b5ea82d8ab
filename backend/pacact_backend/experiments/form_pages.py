"""The page on which an experiment is set up, previewed and submitted."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from pacact_backend.auth.access import Me
from pacact_backend.experiments import form, routes, service
from pacact_backend.team.servers import list_servers
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id
from pacact_backend.web.templates import render
from pacact_engine.core.errors import SpecError
from pacact_engine.spec.catalog import METHODS, MethodInfo
from pacact_engine.spec.fields import JOB_ID
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.templates import TEMPLATES

router = APIRouter(prefix="/experiments/new", include_in_schema=False)


def _page(request: Request, services: Services, values: FormData, errors: dict[str, list[str]]) -> Response:
    served = {
        form.SERVED + name: MethodInfo(name, f"A remote policy, at {server.address}.")
        for name, server in list_servers(services).items()
    }
    shown: dict[str, Any] = {
        "methods": {name: info for name, info in METHODS.items() if name != "remote"} | served,
        "groups": form.groups(),
        "templates": TEMPLATES,
        "once_key": secrets.token_hex(8),
    }
    return render(
        request, "new_experiment.html", 422 if errors else 200, values=values, errors=errors, **shown
    )


@router.get("")
def new_experiment(
    request: Request,
    services: Services,
    template: str | None = None,
    clone: Id | None = None,
    checkpoint: Annotated[str | None, Query(pattern=JOB_ID)] = None,
    method: routes.MethodName = "act",  # type: ignore[valid-type]
) -> Response:
    raw: dict[str, Any] = {}
    if template:
        if template not in TEMPLATES:
            raise HTTPException(404, f"There is no such template. There are: {', '.join(TEMPLATES)}.")
        raw = TEMPLATES[template].spec
    elif clone:
        raw = routes.clone(services, clone)
    elif checkpoint:
        raw = routes.from_checkpoint(services, checkpoint, method)
    return _page(request, services, form.filled(raw), {})


async def _form_data(request: Request) -> FormData:
    return await request.form(max_files=0)


Values = Annotated[FormData, Depends(_form_data)]


@router.post("")
def submit(request: Request, services: Services, user: Me, values: Values) -> Response:
    try:
        created = routes.submit(
            services, user, resolve(form.raw_spec(values)), str(values.get("once_key", ""))
        )
    except SpecError as error:
        return _page(request, services, values, form.errors_by_field(error, values))
    return RedirectResponse(f"/experiments/{created.id}", 303)


@router.post("/preview")
def preview(request: Request, services: Services, values: Values) -> Response:
    try:
        found = service.preview(services.database, resolve(form.raw_spec(values)))
    except SpecError as error:
        return render(request, "preview.html", preview=None, problem=str(error.problems[0]))
    return render(request, "preview.html", preview=found)
