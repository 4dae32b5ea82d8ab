"""The page on which an experiment is set up, previewed and submitted."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from starlette.datastructures import FormData

from pacact_backend.auth.access import Me
from pacact_backend.cells.service import cell_names
from pacact_backend.db.models import Experiment
from pacact_backend.experiments import form, routes, service, sources
from pacact_backend.experiments.form_fields import groups
from pacact_backend.experiments.form_hints import Hints, hints
from pacact_backend.experiments.form_problems import Placed, place_problems
from pacact_backend.results.explaining import next_step
from pacact_backend.results.service import load
from pacact_backend.team.servers import list_servers
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id
from pacact_backend.web.templates import fill, render
from pacact_engine.analysis.next_steps import StepKind
from pacact_engine.core.errors import SpecError
from pacact_engine.spec.fields import JOB_ID
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.templates import TEMPLATES

router = APIRouter(prefix="/experiments/new", include_in_schema=False)


async def _form_data(request: Request) -> FormData:
    # The limit on a request's size bounds the form. 32 variants with overrides pass the default of 1,000 fields.
    return await request.form(max_files=0, max_fields=20_000)


Posted = Annotated[FormData, Depends(_form_data)]


class Check(BaseModel):
    """What the page shows of a form that is being filled in."""

    preview: str
    """The HTML of the form's foot."""
    problems: Placed
    hints: Hints


def _render(
    request: Request, services: Services, template: str, entries: form.Entries, problems: Placed
) -> Response:
    servers = list_servers(services)
    with services.database.read() as session:
        cells = cell_names(session)
    return render(
        request,
        template,
        422 if problems else 200,
        entries=entries,
        problems=problems,
        hints=hints(entries, bool(servers)),
        groups=groups(),
        input_names=form.INPUT_NAMES,
        servers=servers,
        cells=cells,
        home=services.database.settings.home,
        usual_variants=form.usual_variants,
        templates=TEMPLATES,
        once_key=secrets.token_hex(8),
    )


@router.get("")
def new_experiment(
    request: Request,
    services: Services,
    template: str | None = None,
    clone: Id | None = None,
    step: StepKind | None = None,
    checkpoint: Annotated[str | None, Query(pattern=JOB_ID)] = None,
    method: routes.MethodName = routes.RETEST,  # type: ignore[valid-type]
) -> Response:
    """Show the form: empty, or filled in from a template, an experiment, its next step or a stored job."""
    raw: dict[str, Any] = {}
    if step:
        if clone is None:
            raise HTTPException(422, "A next step needs `clone`, the experiment that it follows.")
        raw = next_step(load(services, clone), step).spec
    elif template:
        if template not in TEMPLATES:
            raise HTTPException(404, f"There is no such template. There are: {', '.join(TEMPLATES)}.")
        raw = TEMPLATES[template].spec
    elif clone:
        raw = routes.clone(services, clone)
    elif checkpoint:
        raw = routes.from_checkpoint(services, checkpoint, method)
    return _render(request, services, "new_experiment.html", form.filled(raw), {})


@router.post("")
def submit(request: Request, services: Services, user: Me, data: Posted, clone: Id | None = None) -> Response:
    """Queue the experiment, or show the form again with each refusal beside its field."""
    entries = form.posted(data)
    with services.database.read() as session:
        # The form's address names what it was cloned from, which may have been deleted meanwhile.
        cloned = session.get(Experiment, clone) if clone else None
        source = sources.of_experiment("clone", cloned) if cloned else None
    try:
        spec = resolve(form.raw_spec(entries))
        created = routes.queue(services, user, spec, str(data.get("once_key", "")), source)
    except SpecError as error:
        return _render(request, services, "new_experiment.html", entries, place_problems(error, entries))
    return RedirectResponse(f"/experiments/{created.id}", 303)


@router.post("/preview")
def check(services: Services, data: Posted) -> Check:
    """Say what the form would run, or what is wrong with it. Nothing is queued."""
    entries = form.posted(data)
    problems: Placed = {}
    try:
        preview = service.preview(services.database, resolve(form.raw_spec(entries)))
        foot = fill("preview.html", preview=preview)
    except SpecError as error:
        problems = place_problems(error, entries)
        foot = fill("preview.html", preview=None, places=len(problems), first=error.problems[0])
    return Check(preview=foot, problems=problems, hints=hints(entries, bool(list_servers(services))))


@router.post("/fields")
def move_more(request: Request, services: Services, data: Posted) -> Response:
    """Give the form's inputs again, with what stands in More moved into the fields."""
    entries = form.posted(data)
    problems: Placed = {}
    try:
        entries = form.with_more_in_fields(entries)
    except SpecError as error:
        problems = place_problems(error, entries)
    return _render(request, services, "form_inputs.html", entries, problems)
