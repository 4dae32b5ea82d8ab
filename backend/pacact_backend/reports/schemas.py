"""A report: text, figures and tables, in order. Figures and tables are drawn from the results when it is opened."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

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
ResultBlock = Annotated[FigureBlock | TableBlock, Field(discriminator="kind")]


class Content(NamedTuple):
    """What an editor changes."""

    title: str
    blocks: list[Block]


class Draft(Body):
    title: Label
    blocks: list[Block] = Field([], max_length=MAX_BLOCKS)


class Revision(Draft):
    version: Id
    """The one that was edited."""
    overrule: Id | None = None
    """The `version` of a conflict's answer. This edit then wins that conflict, but none with a later save."""


class Conflict(BaseModel):
    """Nothing was saved, because somebody else changed the same title, block or order."""

    detail: str
    version: int


class BlockChoices(BaseModel):
    """What a figure or a table can be set to. A list is empty if the block does not read that setting."""

    seeds: list[int] = []
    conditions: list[str] = []
    baselines: list[str] = []
    labels: dict[str, str] = {}
    """The short label of each baseline that belongs to a sweep."""
    reason: str | None = None
    """Why the block would be empty as it is."""
    has_data: bool = False
    """Whether there is anything to show, before panels are picked."""


class VersionItem(Item):
    version: int
    title: str
    editor: str
    saved_at: datetime
    restored_from: int | None


class ReportItem(Item):
    id: int
    title: str
    version: int
    author: str
    editor: str
    updated_at: datetime


class ReportDetail(ReportItem):
    blocks: list[Block]
    latest_version: int
    editors: list[str]
    """Everyone who saved this version or an earlier one."""

    @property
    def credit(self) -> str:
        """The author's name, and those of the others who edited."""
        others = [name for name in self.editors if name != self.author]
        return f"{self.author}, with edits by {', '.join(others)}" if others else self.author
