"""The HTTP API of comments and tags."""

from fastapi import APIRouter
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.auth.access import Me, require_author
from pacact_backend.db.database import now
from pacact_backend.db.models import Comment, Experiment, User
from pacact_backend.review import tags
from pacact_backend.review.schemas import Anchor, CommentItem, CommentText, NewComment
from pacact_backend.team.notices import notify_of_mention
from pacact_backend.web import markdown
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.schemas import Id

router = APIRouter(tags=["review"])
router.include_router(tags.router)


def _item(comment: Comment) -> CommentItem:
    anchor = None if comment.anchor is None else Anchor.model_validate(comment.anchor)
    shown = {"html": markdown.to_html(comment.body), "url": anchor and anchor.url(comment.experiment_id)}
    return CommentItem.model_validate(
        {"edited_at": None, **vars(comment), **shown, "author": comment.user.name}
    )


def _tell(session: Session, comment: Comment, author: User, names: set[str]) -> None:
    url = f"/experiments/{comment.experiment_id}#comment-{comment.id}"
    if comment.anchor:
        url = Anchor.model_validate(comment.anchor).url(comment.experiment_id, comment.id)
    notify_of_mention(session, comment, author, names, url)


@router.get("/experiments/{experiment_id}/comments")
def comments(services: Services, experiment_id: Id) -> list[CommentItem]:
    """Oldest first."""
    with services.database.read() as session:
        found(session, Experiment, experiment_id)
        query = select(Comment).where(Comment.experiment_id == experiment_id).order_by(Comment.id)
        return [_item(comment) for comment in session.scalars(query)]


@router.post("/experiments/{experiment_id}/comments", status_code=201)
def add(services: Services, user: Me, experiment_id: Id, given: NewComment) -> CommentItem:
    """`body` is Markdown. Each `@name` in it gets a notice."""
    names = markdown.mentions(given.body)
    with services.database.write() as session:
        found(session, Experiment, experiment_id)
        anchor = given.anchor and given.anchor.model_dump(exclude_none=True)
        comment = Comment(
            experiment_id=experiment_id, user_id=user.id, body=given.body, anchor=anchor or None
        )
        comment.created_at = now(session)
        session.add(comment)
        session.flush()
        _tell(session, comment, user, names)
        return _item(comment)


@router.patch("/comments/{comment_id}")
def edit(services: Services, user: Me, comment_id: Id, given: CommentText) -> CommentItem:
    with services.database.write() as session:
        comment = found(session, Comment, comment_id)
        require_author(user, comment.user_id)
        newly_named = markdown.mentions(given.body) - markdown.mentions(comment.body)
        comment.body, comment.edited_at = given.body, now(session)
        _tell(session, comment, user, newly_named)
        return _item(comment)


@router.delete("/comments/{comment_id}", status_code=204)
def remove(services: Services, user: Me, comment_id: Id) -> None:
    with services.database.write() as session:
        comment = found(session, Comment, comment_id)
        require_author(user, comment.user_id)
        session.delete(comment)
