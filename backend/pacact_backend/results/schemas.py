"""What picks a figure, and how it is exported."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from pacact_backend.web.schemas import Id, Line
from pacact_engine.analysis.figures.export import Size

MAX_SELECTION = 50


def _numbers(value: Any) -> Any:
    parts = value if isinstance(value, list) else [value]
    return [word for part in parts for word in str(part).replace(",", " ").replace("#", " ").split()]


Selection = Annotated[list[Id], BeforeValidator(_numbers), Field(min_length=1, max_length=MAX_SELECTION)]
"""Ids, also as `1,2,3`."""
Labels = Annotated[dict[Line, Line], Field(max_length=200)]


class View(BaseModel):
    seed: int | None = Field(None, description="A training seed. By default each variant's first.")
    condition: Line | None = Field(None, description="A condition's name. By default the first.")
    panels: Annotated[list[int], BeforeValidator(_numbers)] = Field(
        [], description="Those to keep, counted from 0."
    )
    size: Size = "two-column"
