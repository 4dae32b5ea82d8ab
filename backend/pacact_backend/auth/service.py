"""Secrets that stand for a user: random, and stored only as hashes."""

import hashlib
import secrets
from enum import StrEnum

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import Credential, User

OWNER = "owner"
_DAY_S = 86_400


class Kind(StrEnum):
    LINK = "link"
    COOKIE = "cookie"
    TOKEN = "token"


LIFETIME_S = {Kind.LINK: _DAY_S, Kind.COOKIE: 30 * _DAY_S, Kind.TOKEN: None}


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def owner_id(session: Session) -> int:
    return session.scalars(select(User.id).where(User.name == OWNER)).one()


def issue(session: Session, user_id: int, kind: Kind) -> str:
    secret, time, lifetime = f"pacact_{secrets.token_hex(24)}", now(session), LIFETIME_S[kind]
    session.execute(delete(Credential).where(Credential.expires_at < time))
    expires_at = time + lifetime if lifetime else None
    session.add(
        Credential(digest=_digest(secret), kind=kind, user_id=user_id, created_at=time, expires_at=expires_at)
    )
    return secret


def identify(session: Session, secret: str, kind: Kind) -> int | None:
    """The user whom a live secret of this kind stands for."""
    found = session.get(Credential, _digest(secret))
    if found is None or found.kind != kind or (found.expires_at and found.expires_at < now(session)):
        return None
    return found.user_id


def revoke(session: Session, secret: str) -> None:
    session.execute(delete(Credential).where(Credential.digest == _digest(secret)))


def sign_in_link(session: Session, base_url: str) -> str:
    """A link that signs the owner in, once."""
    return f"{base_url.rstrip('/')}/sign-in?code={issue(session, owner_id(session), Kind.LINK)}"
