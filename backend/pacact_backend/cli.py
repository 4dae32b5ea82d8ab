"""The `pacact` command: the engine's commands, and those of the service."""

import os
import sys
from typing import Annotated

import typer

from pacact_backend import client_cli
from pacact_backend.options import DEFAULT_PORT, Home
from pacact_backend.team import cli as team
from pacact_backend.upkeep import cli as upkeep
from pacact_engine.cli.app import app, plain_errors
from pacact_engine.core.hardware import check_gpu

__all__ = ["app"]

app.add_typer(client_cli.app)
app.add_typer(team.app)
app.add_typer(upkeep.app)


@app.command()
def serve(
    home: Home = None,
    port: Annotated[int, typer.Option(min=0, max=65535)] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    worker: Annotated[bool, typer.Option(help="Also run one worker.")] = True,
    demo: Annotated[
        bool, typer.Option("--demo", help="Queue two quick Contour experiments if there are none.")
    ] = False,
) -> None:
    """Start the dashboard and one worker, and print a sign-in link."""
    from pacact_backend import serving
    from pacact_backend.settings import load_settings

    with plain_errors():
        if worker:
            check_gpu()
        serving.serve(load_settings(home), host, port, worker, demo)


@app.command()
def worker(home: Home = None) -> None:
    """Start one more worker. It runs one job at a time, on a GPU if it finds one."""
    from pacact_backend.settings import load_settings

    with plain_errors():
        check_gpu()
        environment = {**os.environ, "PACACT_HOME": str(load_settings(home).home)}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "pacact_worker"], environment)
