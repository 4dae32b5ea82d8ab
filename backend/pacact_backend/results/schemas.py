"""What picks a figure, how it is exported, and the verdict on an experiment."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from pacact_backend.web.schemas import Id, Line
from pacact_engine.analysis.figures.export import Size
from pacact_engine.analysis.headline import Grade
from pacact_engine.analysis.next_steps import NextStep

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


class Verdict(BaseModel):
    """What an experiment's results show so far."""

    grade: Grade = Field(description="Of its best variant.")
    title: str = Field(description="The grade in words.")
    tested_runs: int
    runs: int
    sentences: list[str]
    next_steps: list[NextStep] = Field(description="Offered once every run has been tested.")
