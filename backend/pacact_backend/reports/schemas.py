"""A report: text, figures and tables, in order. Figures and tables are drawn from the results when it is opened."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from pacact_backend.results.schemas import Labels, Selection, View
from pacact_backend.review.schemas import FigureName
from pacact_backend.web.schemas import Body, Id, Item, Line, Text
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.spec.fields import Label

MAX_BLOCKS = 100
TableName = Literal[tuple(TABLES)]  # type: ignore[valid-type]


class TextBlock(Body):
    kind: Literal["text"]
    text: Text


class FigureBlock(Body, View):
    kind: Literal["figure"]
    name: FigureName
    experiments: Selection
    labels: Labels = {}  # noqa: RUF012 (pydantic copies defaults)
    caption: Line = ""


class TableBlock(Body):
    kind: Literal["table"]
    name: TableName  # type: ignore[valid-type]
    experiments: Selection
    baseline: Line | None = None
    caption: Line = ""


Block = Annotated[TextBlock | FigureBlock | TableBlock, Field(discriminator="kind")]


class Draft(Body):
    title: Label
    blocks: list[Block] = Field([], max_length=MAX_BLOCKS)


class Revision(Draft):
    version: Id
    """The one that was edited. If it is no longer the latest, the answer is 409 and nothing is saved."""


class ReportItem(Item):
    id: int
    title: str
    version: int
    author: str
    editor: str
    updated_at: datetime


class ReportDetail(ReportItem):
    blocks: list[Block]
