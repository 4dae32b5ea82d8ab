"""The HTTP API of experiments."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

import yaml
from fastapi import APIRouter, Depends, Header, Query, Request, Response

from pacact_backend.auth.access import Me, admins_only
from pacact_backend.db.models import Experiment, User
from pacact_backend.experiments import lineage, listing, service, sources, views
from pacact_backend.experiments.schemas import (
    ExperimentChange,
    ExperimentDetail,
    ExperimentPage,
    Extension,
    Preview,
    Source,
)
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_backend.web.downloads import attachment
from pacact_backend.web.schemas import Created, Id
from pacact_engine.spec import reading
from pacact_engine.spec.catalog import METHODS, POLICIES
from pacact_engine.spec.experiment import Spec, preset_spec
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.templates import TEMPLATES

router = APIRouter(tags=["experiments"])

OnceKey = Annotated[
    str | None, Header(alias="Idempotency-Key", description="Sending it again creates nothing new.")
]
CloneOf = Annotated[Id | None, Query(description="The experiment that this one names as its source.")]
MethodName = Literal[tuple(METHODS)]  # type: ignore[valid-type]
RETEST = next(iter(POLICIES))
"""Given a checkpoint, any method that only pretrains tests it again."""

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


def _spec(request: Request, body: Annotated[bytes, Depends(_body)]) -> Spec:
    return resolve(reading.parse(body, is_json="json" in request.headers.get("content-type", "")))


GivenSpec = Annotated[Spec, Depends(_spec)]


def queue(services: Services, user: User, spec: Spec, once_key: str | None, source: Source | None) -> Created:
    """Store an experiment, and have its first jobs sent to the workers."""
    experiment_id = service.submit(services.database, spec, user.id, once_key, source)
    services.reconciler.poke()
    return Created(id=experiment_id)


def as_yaml(spec: dict[str, Any]) -> str:
    """Write a stored spec as `pacact run` reads it."""
    return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)


@router.post("/experiments", status_code=201, openapi_extra=_SPEC_BODY)
def submit(
    services: Services, user: Me, spec: GivenSpec, once_key: OnceKey = None, clone_of: CloneOf = None
) -> Created:
    """Queue an experiment. The body is its spec: JSON if the content type says so, otherwise YAML."""
    source = None
    if clone_of is not None:
        with services.database.read() as session:
            source = sources.of_experiment("clone", found(session, Experiment, clone_of))
    return queue(services, user, spec, once_key, source)


@router.post("/experiments/preview", openapi_extra=_SPEC_BODY)
def preview(services: Services, spec: GivenSpec) -> Preview:
    """The jobs that a spec would need, and which of them exist already. Nothing is queued."""
    return service.preview(services.database, spec)


@router.get("/experiments")
def list_experiments(services: Services, wanted: Annotated[listing.Listing, Query()]) -> ExperimentPage:
    with services.database.read() as session:
        return listing.page_of(session, wanted)


@router.get("/experiments/{experiment_id}")
def show(services: Services, experiment_id: Id) -> ExperimentDetail:
    with services.database.read() as session:
        return views.detail(session, found(session, Experiment, experiment_id), services.database.store)


@router.patch("/experiments/{experiment_id}")
def change(services: Services, experiment_id: Id, given: ExperimentChange) -> ExperimentDetail:
    """Set the review status, the tags or the priority; archive or restore."""
    service.change(services.database, experiment_id, given)
    return show(services, experiment_id)


@router.delete("/experiments/{experiment_id}", status_code=204, dependencies=[Depends(admins_only)])
def remove(services: Services, experiment_id: Id) -> None:
    """For admins: delete an archived experiment, with its comments. `pacact clean` then frees its files."""
    service.remove(services.database, experiment_id)


@router.post("/experiments/{experiment_id}/cancel")
def cancel(services: Services, experiment_id: Id) -> ExperimentDetail:
    """Running jobs save their state and stop, unless another experiment needs them."""
    service.cancel(services.database, experiment_id)
    services.reconciler.poke()
    return show(services, experiment_id)


@router.post("/experiments/{experiment_id}/resume")
def resume(services: Services, experiment_id: Id) -> ExperimentDetail:
    """Carry on with a cancelled or failed experiment. Any other is left as it is."""
    service.resume(services.database, experiment_id)
    services.reconciler.poke()
    return show(services, experiment_id)


@router.post("/experiments/{experiment_id}/extend", status_code=201)
def extend(
    services: Services, user: Me, experiment_id: Id, given: Extension, once_key: OnceKey = None
) -> Created:
    """A new experiment, in which each post-trained policy carries on from its chosen checkpoint."""
    with services.database.read() as session:
        spec = service.extension(services.database, session, experiment_id, given.steps)
        source = sources.of_experiment("extension", found(session, Experiment, experiment_id))
    return queue(services, user, spec, once_key, source)


@router.get("/experiments/{experiment_id}/spec")
def clone(services: Services, experiment_id: Id) -> dict[str, Any]:
    """The spec without its preset's values, to edit and submit again."""
    with services.database.read() as session:
        spec = service.cloned_spec(services.database, session, experiment_id)
    if spec["name"] == preset_spec(spec["task"], spec["preset"]).name:
        del spec["name"]  # It would be wrong on another task.
    return spec


@router.get("/experiments/{experiment_id}/spec.yaml", response_class=Response)
def whole_spec(services: Services, experiment_id: Id) -> Response:
    """The spec as it was stored, with every setting. `pacact run` takes it as it is."""
    with services.database.read() as session:
        experiment = found(session, Experiment, experiment_id)
        headers = attachment(f"{experiment.id}-{experiment.name}", "yaml")
        return Response(as_yaml(experiment.spec), media_type="application/yaml", headers=headers)


@router.get("/experiments/{experiment_id}/lineage")
def origins(services: Services, experiment_id: Id) -> list[lineage.Lineage]:
    with services.database.read() as session:
        return lineage.lineages(session, found(session, Experiment, experiment_id))


@router.get("/jobs/{job_id}/spec")
def from_checkpoint(services: Services, job_id: JobId, method: MethodName = RETEST) -> dict[str, Any]:  # type: ignore[valid-type]
    """A spec that starts from this job's checkpoint: `act` tests it again, and any other method improves it.

    For an import, a spec that uses it on the first task that it fits.
    """
    with services.database.read() as session:
        return service.checkpoint_spec(services.database, session, job_id, method)


@router.get("/templates")
def templates() -> dict[str, dict[str, Any]]:
    """Studies to start from, each with its `spec`."""
    return {name: asdict(template) for name, template in TEMPLATES.items()}


@router.get("/tags")
def tags(services: Services) -> list[str]:
    with services.database.read() as session:
        return listing.tags(session)
