"""Comments, and what they can point at."""

from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlencode

from pydantic import AfterValidator, Field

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

    def url(self, experiment_id: int, comment_id: int | None = None) -> str:
        """The address that opens this view. With a comment's id, the page quotes that comment there."""
        view = self.model_dump(exclude={"figure"}, exclude_none=True)
        if comment_id is not None:
            view["comment"] = comment_id
        return f"/experiments/{experiment_id}?{urlencode(view)}#{self.figure or 'replay'}"


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


class CommentText(Body):
    body: Annotated[Text, AfterValidator(_not_blank)]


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
