"""Telling users what has happened: under the bell of their pages, and on the channels that they have chosen."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.channels import outbox
from pacact_backend.db.database import now
from pacact_backend.db.models import Comment, Experiment, Notice, User


def notify(session: Session, user_id: int, text: str, url: str) -> None:
    """Put a short message under one user's bell."""
    session.add(Notice(user_id=user_id, text=text, url=url, created_at=now(session), read=False))


def notify_of_end(session: Session, experiment: Experiment) -> None:
    """Tell its owner that an experiment has succeeded or failed."""
    url = f"/experiments/{experiment.id}"
    notify(session, experiment.user_id, f"{experiment.name} {experiment.state}", url)
    outbox.queue_end(session, experiment, url)


def notify_of_mention(
    session: Session, comment: Comment, author: User, names: Collection[str], url: str
) -> None:
    """Tell the users of these names, other than its author, that a comment names them."""
    experiment = session.get_one(Experiment, comment.experiment_id)
    user_ids = session.scalars(select(User.id).where(User.name.in_(names), User.id != author.id)).all()
    for user_id in user_ids:
        notify(session, user_id, f"{author.name} named you in a comment on {experiment.name}", url)
    outbox.queue_mention(session, comment, author, user_ids, url)
