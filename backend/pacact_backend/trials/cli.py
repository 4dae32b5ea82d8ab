"""`pacact trials`: real trials of a checkpoint, on the server at PACACT_URL."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pacact_backend.client_cli import AsJson, connected, print_table
from pacact_engine.core.wording import counted

app = typer.Typer(no_args_is_help=True, help="Record and list trials on a real robot.")

Job = Annotated[str, typer.Argument(help="The id of the job that made the checkpoint, from `pacact show`.")]


@app.command()
def add(
    job: Job,
    folder: Annotated[
        Path,
        typer.Argument(exists=True, help="A folder of trials or a LeRobot recording, a zip, or one CSV."),
    ],
    name: Annotated[
        str | None,
        typer.Option(help="Tells these trials from other folders'.", show_default="the folder's name"),
    ] = None,
) -> None:
    """Record a folder of real-robot trials of a job's checkpoint."""
    with connected() as client:
        sent = client.add_trials(job, folder, name)
    for remark in sent.remarks:
        typer.echo(remark, err=True)
    known = f" {sent.known:,} had been recorded already." if sent.known else ""
    typer.echo(f"Added {counted(sent.added, 'trial')}.{known} The checkpoint has {sent.total:,}.")
    typer.echo(f"{client.url}{sent.url}", err=True)


@app.command("list")
def list_trials(job: Job, as_json: AsJson = False) -> None:
    """List a checkpoint's real trials, oldest first."""
    with connected() as client:
        trials = client.trials(job)
    if as_json:
        typer.echo(
            json.dumps([trial.model_dump(mode="json") for trial in trials], indent=2, ensure_ascii=False)
        )
        return

    def figure(value: float | None) -> str:
        return "–" if value is None else f"{value:.1f}"

    rows = [
        (
            trial.id,
            f"{trial.batch}/{trial.name}" if trial.batch else "–",
            trial.outcome,
            figure(trial.duration_s),
            figure(trial.peak_force_n),
            trial.notes,
        )
        for trial in trials
    ]
    print_table(("Id", "From", "Outcome", "Duration (s)", "Peak (N)", "Notes"), rows)
