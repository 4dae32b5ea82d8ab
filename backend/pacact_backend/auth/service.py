"""Secrets that stand for a user: random, and stored only as hashes."""

import hashlib
import secrets
from enum import StrEnum

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import Credential, User

OWNER_ID = 1
"""The first account, which stays an admin. The commands on the server's machine act as it."""
_DAY_S = 86_400


class Kind(StrEnum):
    LINK = "link"
    COOKIE = "cookie"
    TOKEN = "token"
    INVITATION = "invitation"
    """It belongs to whoever sent it, and its label is the role that it gives."""


LIFETIME_S = {Kind.LINK: _DAY_S, Kind.COOKIE: 30 * _DAY_S, Kind.TOKEN: None, Kind.INVITATION: 7 * _DAY_S}


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(session: Session, user_id: int, kind: Kind, label: str = "") -> str:
    secret, time, lifetime = f"pacact_{secrets.token_hex(24)}", now(session), LIFETIME_S[kind]
    session.execute(delete(Credential).where(Credential.expires_at < time))
    expires_at = time + lifetime if lifetime else None
    session.add(
        Credential(
            digest=digest(secret),
            kind=kind,
            label=label,
            user_id=user_id,
            created_at=time,
            expires_at=expires_at,
        )
    )
    return secret


def live(session: Session, secret: str, kind: Kind) -> Credential | None:
    found = session.get(Credential, digest(secret))
    if found is None or found.kind != kind or (found.expires_at and found.expires_at < now(session)):
        return None
    return found


def identify(session: Session, secret: str, kind: Kind) -> User | None:
    """The active user whom a live secret of this kind stands for."""
    found = live(session, secret, kind)
    return session.scalar(select(User).where(User.id == found.user_id, User.active)) if found else None


def revoke(session: Session, secret: str) -> None:
    session.execute(delete(Credential).where(Credential.digest == digest(secret)))


def revoke_all(session: Session, user_id: int, *kinds: Kind) -> None:
    session.execute(delete(Credential).where(Credential.user_id == user_id, Credential.kind.in_(kinds)))


def sign_in_link(session: Session, base_url: str, user_id: int = OWNER_ID) -> str:
    """A link that signs a user in, once."""
    return f"{base_url.rstrip('/')}/sign-in?code={issue(session, user_id, Kind.LINK)}"
