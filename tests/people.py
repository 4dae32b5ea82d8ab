"""Accounts for tests."""

from pacact_backend.auth import service as auth
from pacact_backend.db.models import User


def person(database, name, role="member"):
    """Makes an account, and returns the header that acts as it."""
    with database.write() as session:
        session.add(user := User(name=name, role=role, active=True))
        session.flush()
        return {"Authorization": f"Bearer {auth.issue(session, user.id, auth.Kind.TOKEN)}"}
