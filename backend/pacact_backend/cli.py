"""The `pacact` command: the engine's commands, and those of the service."""

import os
import sys
from typing import Annotated

import typer

from pacact_backend import client_cli
from pacact_backend.options import DEFAULT_PORT, Home
from pacact_backend.team import cli as team
from pacact_backend.trials import cli as trials
from pacact_backend.upkeep import cli as upkeep
from pacact_engine.cli.app import Jobs, app, plain_errors
from pacact_engine.core.hardware import check_gpu

__all__ = ["app"]

app.add_typer(client_cli.app)
app.add_typer(trials.app, name="trials")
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
def worker(
    home: Home = None,
    jobs: Jobs = None,
    exit_when_idle: Annotated[
        bool, typer.Option("--exit-when-idle", help="Exit once nothing is left to do, as a batch job should.")
    ] = False,
) -> None:
    """Start one more worker. It runs as many jobs at once as fit its cores, memory and GPUs."""
    from pacact_backend.settings import load_settings

    with plain_errors():
        check_gpu()
        environment = {**os.environ, "PACACT_HOME": str(load_settings(home).home)}
    if jobs:
        environment["PACACT_WORKER_JOBS"] = str(jobs)
    command = [sys.executable, "-P", "-m", "pacact_worker"]
    if exit_when_idle:
        command.append("--exit-when-idle")
    os.execve(sys.executable, command, environment)
