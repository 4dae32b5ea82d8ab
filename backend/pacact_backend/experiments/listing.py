"""Searching, filtering, sorting and paging the experiments."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, Tag, User
from pacact_backend.experiments.schemas import ExperimentPage, ExperimentState
from pacact_backend.experiments.views import items
from pacact_backend.review.status import Review
from pacact_backend.web.schemas import Line, folded

_ORDERS: dict[str, tuple[Any, ...]] = {
    "newest": (),
    "oldest": (Experiment.id,),
    "name": (Experiment.folded_name,),
    "success": (Experiment.best_success.desc().nulls_last(), Experiment.best_steps),
    "steps": (Experiment.best_steps.nulls_last(),),
    "peak": (Experiment.best_peak_n.nulls_last(),),
}


class Listing(BaseModel):
    q: Line = Field("", description="Words that must all be in the name or a tag. `#12` is an id.")
    state: ExperimentState | None = None
    review: Review | None = None
    task: Line = ""
    tag: Line = ""
    owner: Line = ""
    archived: bool = False
    sort: Literal["newest", "oldest", "name", "success", "steps", "peak"] = Field(
        "newest", description="The last three go by each experiment's most successful variant, best first."
    )
    page: int = Field(1, ge=1, le=10**6)
    size: int = Field(50, ge=1, le=500)


def _tagged(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return Experiment.id.in_(select(Tag.experiment_id).where(condition))


def _matches(word: str) -> ColumnElement[bool]:
    ways = [
        Experiment.folded_name.contains(word, autoescape=True),
        _tagged(Tag.name.contains(word, autoescape=True)),
    ]
    if word[0] == "#" and word[1:].isdecimal() and len(word) < 10:
        ways.append(Experiment.id == int(word[1:]))
    return or_(*ways)


def page_of(session: Session, wanted: Listing) -> ExperimentPage:
    filters = [
        (wanted.state, Experiment.state == wanted.state),
        (wanted.review, Experiment.review == wanted.review),
        (wanted.task, Experiment.task == folded(wanted.task)),
        (wanted.tag, _tagged(Tag.name == folded(wanted.tag))),
        (wanted.owner, Experiment.user_id.in_(select(User.id).where(User.name == folded(wanted.owner)))),
    ]
    where = [Experiment.archived == wanted.archived, *map(_matches, folded(wanted.q).split())]
    where += [condition for value, condition in filters if value]
    total = session.scalars(select(func.count()).select_from(Experiment).where(*where)).one()
    query = select(Experiment).where(*where).order_by(*_ORDERS[wanted.sort], Experiment.id.desc())
    found = session.scalars(query.offset((wanted.page - 1) * wanted.size).limit(wanted.size)).all()
    pages = max(1, -(-total // wanted.size))
    return ExperimentPage(items=items(session, found), total=total, page=wanted.page, pages=pages)


def tags(session: Session) -> list[str]:
    return list(session.scalars(select(Tag.name).distinct().order_by(Tag.name)))
