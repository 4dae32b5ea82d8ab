"""Comments, and what they can point at."""

from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlencode

from pydantic import Field, StringConstraints

from pacact_backend.web.schemas import Body, Item, Line, Text
from pacact_engine.analysis.figures.catalog import NAMES

Whole = Annotated[int, Field(ge=0, lt=2**53)]
FigureName = Literal[NAMES]  # type: ignore[valid-type]


class Anchor(Body):
    """A figure, or with `episode` and `step` a moment of the replay. The rest says which view of it."""

    figure: FigureName | None = None
    seed: Whole | None = None
    condition: Line | None = None
    protocol: Literal["completion", "force", "validation"] | None = None
    episode: Whole | None = None
    step: Whole | None = None
    left: Line | None = None
    right: Line | None = None

    def url(self, experiment_id: int) -> str:
        view = urlencode(self.model_dump(exclude={"figure"}, exclude_none=True))
        return f"/experiments/{experiment_id}?{view}#{self.figure or 'replay'}"


class CommentText(Body):
    body: Annotated[Text, StringConstraints(pattern=r"\S")]


class NewComment(CommentText):
    anchor: Anchor | None = None


class CommentItem(Item):
    id: int
    author: str
    body: str
    html: str
    anchor: Anchor | None
    url: str | None
    """Opens the figure or the moment."""
    created_at: datetime
    edited_at: datetime | None
