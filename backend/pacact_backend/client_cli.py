"""The commands that talk to a server, at PACACT_URL with PACACT_TOKEN."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pacact_engine.cli.app import SpecPath, plain_errors
from pacact_engine.core.errors import PacactError

if TYPE_CHECKING:
    from pacact_backend.client import Client

app = typer.Typer()

Experiment = Annotated[int, typer.Argument(help="The experiment's id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class What(StrEnum):
    RESULTS = "results"
    TENSORBOARD = "tensorboard"
    CHECKPOINT = "checkpoint"
    ONNX = "onnx"
    LEROBOT = "lerobot"
    DATASET = "dataset"


@contextmanager
def connected() -> Iterator["Client"]:
    """Yield a client of the server, whose refusals end the command with their message."""
    from pacact_backend.client import Client

    with plain_errors(), Client() as client:
        yield client


def print_table(titles: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Print rows under their titles, as plain text."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(title), overflow="fold") for title in titles), box=None)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(width=None if Console().is_terminal else 1000).print(table)


def _print_results(client: "Client", experiment: int, name: str | None = None) -> None:
    names = [name] if name else ["results", "force", "offline"]
    table = next((one for name in names if (one := client.table(experiment, name))["texts"]), None)
    if table is None:
        typer.echo("There are no such results yet.", err=True)
    else:
        print_table(table["columns"], table["texts"])


@app.command()
def submit(
    spec: SpecPath,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it, and print its results.")] = False,
) -> None:
    """Queue an experiment, and print its id. With --wait, exits 1 unless it succeeds."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

    with connected() as client:
        typer.echo(number := client.submit(spec))
        typer.echo(f"{client.url}/experiments/{number}", err=True)
        if not wait:
            return
        bars: dict[str, TaskID] = {}
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(*columns, console=Console(stderr=True)) as progress:

            def show_jobs(found: Any) -> None:
                for job in found.jobs:
                    bars[job.id] = bars[job.id] if job.id in bars else progress.add_task("")
                    share = 1 if job.state == "succeeded" else job.done / (job.total or 1)
                    progress.update(
                        bars[job.id], completed=100 * share, description=f"{job.title}: {job.state}"
                    )

            ended = client.wait(number, show_jobs)
        if ended.state != "succeeded":
            typer.echo(ended.error or f"The experiment was {ended.state}.", err=True)
            raise typer.Exit(1)
        _print_results(client, number)


@app.command("list")
def list_experiments(
    search: Annotated[str, typer.Argument(help="Words in the name or a tag.")] = "",
    state: str | None = None,
    page: int = 1,
    as_json: AsJson = False,
) -> None:
    """List experiments, newest first."""
    with connected() as client:
        found = client.experiments(search, state, page)
    if as_json:
        return typer.echo(found.model_dump_json(indent=2))
    rows = [
        (one.id, one.name, one.task, one.state + ", damaged" * one.damaged, f"{one.progress:.0%}", one.owner)
        for one in found.items
    ]
    print_table(("Id", "Name", "Task", "State", "Done", "Owner"), rows)
    return typer.echo(f"Page {found.page} of {found.pages}; {found.total:,} experiments", err=True)


@app.command()
def show(experiment: Experiment, as_json: AsJson = False) -> None:
    """Show an experiment and its jobs."""
    with connected() as client:
        found = client.show(experiment)
    if as_json:
        return typer.echo(found.model_dump_json(indent=2))
    typer.echo(f"#{found.id} {found.name}: {found.state}. {found.error or ''}".strip())
    if found.damaged:
        typer.echo("Some of its files are damaged. Its page and `pacact doctor` name them, and the remedy.")
    rows = [(job.id, job.title, job.state, f"{job.done:,} / {job.total:,}") for job in found.jobs]
    return print_table(("Job", "Stage", "State", "Done"), rows)


@app.command()
def logs(experiment: Experiment) -> None:
    """Print the end of each job's log."""
    with connected() as client:
        for job in (job for job in client.show(experiment).jobs if job.attempt):
            typer.echo(f"== {job.title} ({job.id})\n{client.log(job.id)}")


@app.command()
def cancel(experiment: Experiment) -> None:
    """Cancel an experiment. Its jobs save their state."""
    with connected() as client:
        typer.echo(f"#{experiment}: {client.cancel(experiment).state}")


@app.command()
def results(
    experiment: Experiment,
    table: Annotated[str | None, typer.Option(help="Such as paired, seeds, force or latency.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print an experiment's results."""
    with connected() as client:
        if as_json:
            found = client.table(experiment, table) if table else client.results(experiment)
            typer.echo(json.dumps(found, indent=2, ensure_ascii=False))
        else:
            _print_results(client, experiment, table)


@app.command()
def download(
    source: Annotated[
        str, typer.Argument(metavar="ID", help="An experiment's id, or a job's from `pacact show`.")
    ],
    what: Annotated[
        What | None, typer.Option(show_default="results of an experiment, checkpoint of a job")
    ] = None,
    out: Annotated[Path | None, typer.Option(dir_okay=False, show_default="WHAT-ID.zip")] = None,
) -> None:
    """Download results, curves for TensorBoard, a checkpoint, an export or a dataset."""
    is_job, source = len(source) == 20 and source.isalnum(), source.removeprefix("#")
    what = what or (What.CHECKPOINT if is_job else What.RESULTS)
    target = out or Path(f"{what}-{source}.zip")
    with connected() as client:
        if what == What.RESULTS and source.isdecimal():
            client.download(int(source), target)
        elif what == What.TENSORBOARD and source.isdecimal():
            client.download_tensorboard(int(source), target)
        elif what not in (What.RESULTS, What.TENSORBOARD) and is_job:
            client.download_job(source, target, what.value)  # type: ignore[arg-type]
        else:
            raise PacactError(
                "Results and tensorboard take an experiment's id. All else takes a job's, which `pacact show` lists."
            )
    typer.echo(target)


@app.command("import")
def import_files(
    path: Annotated[Path | None, typer.Argument(exists=True, help="A folder or a zip.")] = None,
    hub: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="A Hugging Face id, in place of a path.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Import into this folder, for `pacact run --reuse`. No server."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="THEIRS=OURS", help="Our name for a key, as in joints=observation.state."),
    ] = None,
) -> None:
    """Import a LeRobot dataset or checkpoint, a cell or a run. Prints its id."""
    from pacact_engine.data.renaming import parse_renaming

    with plain_errors():
        if (path is None) == (hub is None):
            raise PacactError("Give either a folder or a zip, or a Hugging Face id after --hub.")
        renaming = parse_renaming(rename or ())
    if out:
        from pacact_engine.runtime.hub_import import import_from_hub
        from pacact_engine.runtime.local import import_into

        with plain_errors():
            job = import_into(out, path, renaming) if path else import_from_hub(out, str(hub), renaming)
        return typer.echo(job.id)
    with connected() as client:
        if path:
            typer.echo("Sending it. A worker then checks a dataset, checkpoint or cell.", err=True)
            sent = client.upload(path, rename=renaming)
        else:
            typer.echo("The server is downloading it. A worker then checks it.", err=True)
            sent = client.import_from_hub(str(hub), renaming)
    typer.echo(f"Imported the {sent.kind}: {client.url}{sent.url}", err=True)
    if sent.note:
        typer.echo(sent.note, err=True)
    return typer.echo(sent.id)
