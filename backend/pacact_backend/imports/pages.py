"""The pages of imports and datasets."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from pacact_backend.db.models import Import, Job, State
from pacact_backend.imports import datasets, routes
from pacact_backend.jobs import manifests, workers
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render
from pacact_engine.data.combining import VECTOR_INPUTS
from pacact_engine.policies.in_lerobot.description import ENVIRONMENT
from pacact_engine.spec.settings import Scene
from pacact_engine.spec.tasks import TASKS

router = APIRouter(include_in_schema=False)


def _task_keys() -> dict[str, list[str]]:
    """Return the names under which each task can show its observations."""
    scenes = (Scene(), Scene(observe="true-state"))
    return {
        name: list(dict.fromkeys(key for scene in scenes for key in task.observed(scene)))
        for name, task in TASKS.items()
        if task.implementation
    }


@router.get("/imports")
@router.get("/imports/live")
def imports(request: Request, services: Services) -> Response:
    with services.database.read() as session:
        staffed = bool(workers.alive(session))
        job_ids = session.scalars(select(Import.job_id)).all()
    if not request.url.path.endswith("/live"):
        manifests.check(services.database, job_ids)
    template = "imports_live.html" if request.url.path.endswith("/live") else "imports.html"
    limit_gb = services.settings.upload_limit_gb
    return render(
        request,
        template,
        imports=routes.list_imports(services),
        staffed=staffed,
        limit_gb=limit_gb,
        task_keys=_task_keys(),
        has_lerobot=ENVIRONMENT.is_installed(services.settings.home),
    )


@router.get("/datasets/{job_id}")
def dataset_page(
    request: Request, services: Services, dataset: datasets.Opened, source: datasets.Source
) -> Response:
    """A dataset's facts and episodes, and the form that makes another from it."""
    imported = select(Job.id, Job.description).join(Import).order_by(Import.created_at.desc())
    with services.database.read() as session:
        rows = session.execute(imported.where(Job.stage == "dataset", Job.state == State.SUCCEEDED)).all()
    return render(
        request,
        "dataset.html",
        dataset=datasets.show_dataset(dataset, source),
        stage=source.stage,
        others=[{"id": key, "name": job["arguments"]["name"]} for key, job in rows if key != source.id],
        vector_inputs=VECTOR_INPUTS,
    )
