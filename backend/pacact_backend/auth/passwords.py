"""Argon2 passwords, and the limit on guesses."""

import math
import threading
import unicodedata
from functools import cache

from fastapi import HTTPException
from pwdlib import PasswordHash
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from pacact_backend.auth import service
from pacact_backend.auth.service import Kind
from pacact_backend.db.database import Database, now
from pacact_backend.db.models import SignInAttempt, User

WINDOW_S = 900
TRIES_FOR_A_NAME = 5
SUSPECT_TRIES = 50
"""So many wrong passwords make an address suspect. It is never closed: through a tunnel the whole team shares one."""
TRIES_FROM_A_SUSPECT = 2
"""For each name."""

_hasher = PasswordHash.recommended()
_hashing = threading.Semaphore(2)
"""Each hash takes 64 MB."""
_checking = threading.Semaphore(10)
"""Checks wait for their hash in the server's threads, most of which must stay free for pages."""


def hashed(password: str) -> str:
    with _hashing:
        return _hasher.hash(unicodedata.normalize("NFKC", password))


@cache
def _decoy() -> str:
    """Checked in place of a missing hash, so that the time taken does not show which names exist."""
    return hashed("decoy")


def _count_attempt(session: Session, name: str, address: str) -> None:
    time = now(session)
    session.execute(delete(SignInAttempt).where(SignInAttempt.at < time - WINDOW_S))
    from_address = session.scalar(select(func.count()).where(SignInAttempt.address == address)) or 0
    limit = TRIES_FROM_A_SUSPECT if from_address >= SUSPECT_TRIES else TRIES_FOR_A_NAME
    earlier = sorted(session.scalars(select(SignInAttempt.at).where(SignInAttempt.name == name)))
    if len(earlier) >= limit:
        wait_s = math.ceil(earlier[-limit] + WINDOW_S - time)
        message = f"Too many wrong passwords. Try again in {math.ceil(wait_s / 60)} min, or ask an admin."
        raise HTTPException(429, message, {"Retry-After": str(wait_s)})
    session.add(SignInAttempt(name=name, address=address, at=time))


def verified(database: Database, name: str, password: str, address: str) -> User | None:
    """The active user who has this name and password, if there is one. Too many guesses raise a 429."""
    if not _checking.acquire(blocking=False):
        raise HTTPException(429, "Too many are signing in at once. Try again.", {"Retry-After": "1"})
    try:
        return _checked(database, name, password, address)
    finally:
        _checking.release()


def _checked(database: Database, name: str, password: str, address: str) -> User | None:
    """An attempt is counted before it is checked, so guesses sent side by side are limited too."""
    with database.write() as session:
        _count_attempt(session, name, address)
        user = session.scalar(select(User).where(User.name == name, User.active))
    known = (user and user.password_hash) or _decoy()
    with _hashing:
        right = _hasher.verify(unicodedata.normalize("NFKC", password), known)
    if not (right and user and user.password_hash):
        return None
    with database.write() as session:
        session.execute(delete(SignInAttempt).where(SignInAttempt.name == name))
    return user


def replace(session: Session, user: User, password_hash: str) -> None:
    """Also signs the user out of every browser, and lifts their limit on attempts."""
    session.get_one(User, user.id).password_hash = password_hash
    service.revoke_all(session, user.id, Kind.COOKIE, Kind.LINK)
    session.execute(delete(SignInAttempt).where(SignInAttempt.name == user.name))
