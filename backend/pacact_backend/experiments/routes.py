"""The HTTP API of experiments."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request

from pacact_backend.auth.routes import UserId
from pacact_backend.experiments import service, views
from pacact_backend.experiments.schemas import Created, ExperimentDetail, ExperimentPage
from pacact_backend.web.dependencies import ExperimentId, Services
from pacact_engine.spec import reading
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.resolve import resolve

router = APIRouter(prefix="/experiments", tags=["experiments"])

PageNumber = Annotated[int, Query(ge=1, le=10**6)]

_SPEC_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            media_type: {"schema": {"$ref": f"#/components/schemas/{Spec.__name__}"}}
            for media_type in ("application/json", "application/yaml")
        },
    }
}


async def _body(request: Request) -> bytes:
    return await request.body()


@router.post("", status_code=201, openapi_extra=_SPEC_BODY)
def submit(
    request: Request,
    services: Services,
    user_id: UserId,
    body: Annotated[bytes, Depends(_body)],
    idempotency_key: Annotated[
        str | None, Header(description="Sending it again creates nothing new.")
    ] = None,
) -> Created:
    """Queue an experiment. The body is its spec: JSON if the content type says so, otherwise YAML."""
    spec = resolve(reading.parse(body, is_json="json" in request.headers.get("content-type", "")))
    experiment_id = service.submit(services.database, spec, user_id, idempotency_key)
    services.reconciler.poke()
    return Created(id=experiment_id)


@router.get("")
def list_experiments(
    services: Services, page: PageNumber = 1, size: Annotated[int, Query(ge=1, le=500)] = 50
) -> ExperimentPage:
    """Newest first."""
    with services.database.read() as session:
        return views.page_of(session, page, size)


@router.get("/{experiment_id}")
def show(services: Services, experiment_id: ExperimentId) -> ExperimentDetail:
    with services.database.read() as session:
        return views.detail(session, service.find(session, experiment_id), services.settings.home)


@router.post("/{experiment_id}/cancel")
def cancel(services: Services, experiment_id: ExperimentId) -> ExperimentDetail:
    """Running jobs save their state and stop, unless another experiment needs them."""
    service.cancel(services.database, experiment_id)
    return show(services, experiment_id)


@router.post("/{experiment_id}/resume")
def resume(services: Services, experiment_id: ExperimentId) -> ExperimentDetail:
    """Carry on with a cancelled or failed experiment. Any other is left as it is."""
    service.resume(services.database, experiment_id)
    services.reconciler.poke()
    return show(services, experiment_id)
