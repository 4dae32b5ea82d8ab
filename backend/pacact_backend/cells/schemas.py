"""Cells as the API and the pages show them."""

from pydantic import BaseModel, Field

from pacact_backend.web.schemas import Line
from pacact_engine.cells.report import CellReport
from pacact_engine.spec.cell_file import CellFile


class CellDetail(BaseModel):
    id: str
    name: str
    state: str
    error: str | None
    """Why it was refused."""
    file: CellFile
    """Its `cell.yaml`, with every default filled in."""
    edited_from: str | None
    """The cell that this one is an edit of."""
    report: CellReport | None
    """What its import found, once that has succeeded."""


class CellEdit(BaseModel):
    """A name, and new values by their dotted keys in `cell.yaml`, as in `"tool.length_mm": 150`."""

    model_config = {"extra": "allow"}
    __pydantic_extra__: dict[str, Line | float | list[float] | None] = Field(init=False)

    name: Line = ""
