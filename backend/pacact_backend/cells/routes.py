"""The HTTP API of cells. They are uploaded as any import is."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import FileResponse, JSONResponse

from pacact_backend.auth.access import Me
from pacact_backend.cells import service
from pacact_backend.cells.schemas import CellDetail, CellEdit
from pacact_backend.imports.schemas import Uploaded
from pacact_backend.web.dependencies import JobId, Services
from pacact_backend.web.downloads import zip_response
from pacact_engine.analysis.figures.description import panel_json
from pacact_engine.analysis.figures.signals import demonstration_panels
from pacact_engine.cells.report import DEMONSTRATION

router = APIRouter(prefix="/cells/{job_id}", tags=["cells"])


@router.get("")
def show_cell(services: Services, job_id: JobId) -> CellDetail:
    """Describe a cell, and how its demonstrator did."""
    with services.database.read() as session:
        return service.detail(session, job_id)


Cell = Annotated[CellDetail, Depends(show_cell)]


@router.post("/edits", status_code=201)
def edit_cell(services: Services, user: Me, cell: Cell, given: CellEdit) -> Uploaded:
    """Import the cell again with another placement, tool, force range or cameras. The edit has an id of its own."""
    return service.edit(services, cell, given, user.id)


@router.get("/pictures/{name}.png")
def picture(services: Services, job_id: JobId, name: Literal["scene", "path", "front", "wrist"]) -> Response:
    """The scene, the path on the part, or a camera's view."""
    return FileResponse(service.preview_file(services, job_id, f"{name}.png"))


@router.get("/demonstration")
def demonstration(cell: Cell) -> Response:
    """One demonstration's force and tilt over time, as the panels of a figure."""
    if cell.report is None:
        raise HTTPException(409, "This cell has not been imported.")
    shown = cell.report.demonstrator.shown
    panels = demonstration_panels(shown.peak_force_n, shown.tilt_deg, cell.file)
    return JSONResponse({"panels": list(map(panel_json, panels))})


@router.get("/demonstration.mp4")
def demonstration_video(services: Services, job_id: JobId) -> Response:
    """That demonstration through both cameras, sped up."""
    return FileResponse(service.preview_file(services, job_id, DEMONSTRATION))


@router.get("/cell.zip")
def download_cell(services: Services, cell: Cell) -> Response:
    """The cell's folder, with the files that it uses. It can be imported elsewhere."""
    return zip_response(cell.name, list(service.source_files(services, cell.id).items()))
