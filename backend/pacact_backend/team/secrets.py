"""Listing and revoking tokens and invitations, by the start of their hashes."""

from typing import Annotated, Any

from fastapi import HTTPException, Path
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import Credential
from pacact_backend.team.schemas import SecretItem

ID_LENGTH = 16
SecretId = Annotated[str, Path(pattern=rf"^[0-9a-f]{{{ID_LENGTH}}}$")]


def listed(session: Session, *where: ColumnElement[Any]) -> list[SecretItem]:
    alive = Credential.expires_at.is_(None) | (Credential.expires_at > now(session))
    found = session.scalars(select(Credential).where(alive, *where).order_by(Credential.created_at))
    return [SecretItem.model_validate(vars(one) | {"id": one.digest[:ID_LENGTH]}) for one in found]


def withdraw(session: Session, secret_id: str, *where: ColumnElement[Any]) -> None:
    if not (
        found := session.scalar(select(Credential).where(Credential.digest.startswith(secret_id), *where))
    ):
        raise HTTPException(404, "There is no such token or invitation.")
    session.delete(found)
