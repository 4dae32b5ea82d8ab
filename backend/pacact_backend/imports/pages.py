"""The pages of imports and datasets."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from pacact_backend.db.models import Import
from pacact_backend.imports import datasets, routes
from pacact_backend.jobs import manifests, workers
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render

router = APIRouter(include_in_schema=False)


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
        request, template, imports=routes.list_imports(services), staffed=staffed, limit_gb=limit_gb
    )


@router.get("/datasets/{job_id}")
def dataset_page(request: Request, dataset: datasets.Opened, source: datasets.Source) -> Response:
    return render(request, "dataset.html", dataset=datasets.show_dataset(dataset, source), stage=source.stage)
