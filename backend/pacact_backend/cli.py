"""The `pacact` command: the engine's commands, and those of the service."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from pacact_engine.cli import app, plain_errors

__all__ = ["app"]

tokens = typer.Typer(no_args_is_help=True, help="Manage API tokens.")
app.add_typer(tokens, name="token")

DEFAULT_PORT = 8000
Home = Annotated[
    Path | None,
    typer.Option(
        file_okay=False, show_default="PACACT_HOME, or ~/.pacact", help="The folder for all stored data."
    ),
]


@app.command()
def serve(
    home: Home = None,
    port: Annotated[int, typer.Option(min=0, max=65535)] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    worker: Annotated[bool, typer.Option(help="Also run one worker.")] = True,
    demo: Annotated[
        bool, typer.Option("--demo", help="Queue the quick Contour experiment if there is none.")
    ] = False,
) -> None:
    """Start the dashboard and one worker, and print a sign-in link."""
    from pacact_backend import serving
    from pacact_backend.settings import load_settings

    with plain_errors():
        serving.serve(load_settings(home), host, port, worker, demo)


@app.command()
def worker(home: Home = None) -> None:
    """Start one more worker. It runs one job at a time, on a GPU if it finds one."""
    from pacact_backend.settings import load_settings

    with plain_errors():
        environment = {**os.environ, "PACACT_HOME": str(load_settings(home).home)}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "pacact_worker"], environment)


@app.command()
def link(
    home: Home = None,
    url: Annotated[str, typer.Option(help="The server's address.")] = f"http://127.0.0.1:{DEFAULT_PORT}",
) -> None:
    """Print a new sign-in link for the owner. It works once, within a day."""
    from pacact_backend.auth.service import sign_in_link
    from pacact_backend.db.migrate import open_database
    from pacact_backend.settings import load_settings

    with plain_errors(), open_database(load_settings(home)).write() as session:
        address = sign_in_link(session, url)
    typer.echo(address)


@tokens.command()
def create(home: Home = None) -> None:
    """Print a new API token for the owner."""
    from pacact_backend.auth.service import Kind, issue, owner_id
    from pacact_backend.db.migrate import open_database
    from pacact_backend.settings import load_settings

    with plain_errors(), open_database(load_settings(home)).write() as session:
        token = issue(session, owner_id(session), Kind.TOKEN)
    typer.echo(token)
