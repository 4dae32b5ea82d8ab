"""The page of a cell."""

from fastapi import APIRouter, Request, Response

from pacact_backend.cells.fields import editable_fields
from pacact_backend.cells.routes import Cell
from pacact_backend.jobs import workers
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render

router = APIRouter(include_in_schema=False)


@router.get("/cells/{job_id}")
def cell_page(request: Request, services: Services, cell: Cell) -> Response:
    with services.database.read() as session:
        staffed = bool(workers.alive(session))
    return render(request, "cell.html", cell=cell, sections=editable_fields(cell.file), staffed=staffed)
