"""Commands for accounts. Whoever can run them on the server's machine holds its database anyway."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pacact_backend.options import DEFAULT_PORT, Home
from pacact_engine.cli.app import plain_errors
from pacact_engine.core.errors import PacactError

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from pacact_backend.db.models import User

app = typer.Typer()
tokens = typer.Typer(no_args_is_help=True, help="Manage API tokens.")
users = typer.Typer(no_args_is_help=True, help="Manage accounts.")
app.add_typer(tokens, name="token")
app.add_typer(users, name="user")

Name = Annotated[str, typer.Option(help="The account's name.")]


@contextmanager
def _account(home: Path | None, name: str) -> Iterator[tuple["Session", "User"]]:
    from sqlalchemy import select

    from pacact_backend.db.migrate import open_database
    from pacact_backend.db.models import User
    from pacact_backend.settings import load_settings
    from pacact_backend.web.schemas import folded

    with plain_errors(), open_database(load_settings(home)).write() as session:
        active = {user.name: user for user in session.scalars(select(User).where(User.active))}
        if folded(name) not in active:
            raise PacactError(f"No active account is named {name}. There are: {', '.join(active)}")
        yield session, active[folded(name)]


@app.command()
def link(
    home: Home = None,
    url: Annotated[str, typer.Option(help="The server's address.")] = f"http://127.0.0.1:{DEFAULT_PORT}",
    user: Name = "owner",
) -> None:
    """Print a new sign-in link. It works once, within a day."""
    from pacact_backend.auth.service import sign_in_link

    with _account(home, user) as (session, account):
        address = sign_in_link(session, url, account.id)
    typer.echo(address)


@tokens.command()
def create(home: Home = None, user: Name = "owner") -> None:
    """Print a new API token."""
    from pacact_backend.auth.service import Kind, issue

    with _account(home, user) as (session, account):
        token = issue(session, account.id, Kind.TOKEN, "from the command line")
    typer.echo(token)


@users.command()
def reset_password(name: str, home: Home = None) -> None:
    """Give an account a new random password, print it, and sign the account out of every browser."""
    import secrets

    from pacact_backend.auth import passwords

    password = secrets.token_hex(10)
    password_hash = passwords.hashed(password)
    with _account(home, name) as (session, account):
        passwords.replace(session, account, password_hash)
    typer.echo(password)
