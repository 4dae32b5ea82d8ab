"""Short messages to one user, which their pages show."""

from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import Notice


def notify(session: Session, user_id: int, text: str, url: str) -> None:
    session.add(Notice(user_id=user_id, text=text, url=url, created_at=now(session), read=False))
