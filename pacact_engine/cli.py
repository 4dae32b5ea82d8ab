"""The commands that need no server. Each imports its own code, so that `--help` stays quick."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pacact_engine import __version__
from pacact_engine.errors import PacactError

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
datasets = typer.Typer(no_args_is_help=True, help="Work with LeRobot datasets.")
app.add_typer(datasets, name="dataset")

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="A YAML or JSON spec.")]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (PacactError, OSError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(BAD_INPUT) from None


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Train, post-train and review action-chunking robot policies."""


@app.command()
def validate(spec: SpecPath) -> None:
    """Check a spec, and print it as JSON with every setting resolved."""
    from pacact_engine.spec.reading import read_file
    from pacact_engine.spec.resolve import resolve

    with plain_errors():
        typer.echo(json.dumps(resolve(read_file(spec)).dump(), indent=2, ensure_ascii=False))


@app.command()
def run(
    spec: SpecPath,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The folder for checkpoints, results and figures.")
    ],
    reuse: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True, file_okay=False, help="Another run's folder, to take finished stages from."
        ),
    ] = None,
) -> None:
    """Run an experiment here, with no server. Run it again to resume."""
    from pacact_engine.hardware import memory_bytes
    from pacact_engine.local import LocalRun
    from pacact_engine.spec.memory import check_memory
    from pacact_engine.spec.reading import read_file
    from pacact_engine.spec.resolve import resolve
    from pacact_engine.terminal import run_in_terminal

    with plain_errors():
        local = LocalRun(resolve(read_file(spec)), out, reuse or ())
        check_memory(local.plan, memory_bytes(), "this machine")
        status = run_in_terminal(local)
    raise typer.Exit(status)


@datasets.command()
def inspect(
    path: Annotated[Path, typer.Argument(help="The folder that holds meta/info.json.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Describe a LeRobot dataset."""
    from pacact_engine.data.dataset import Dataset

    with plain_errors():
        facts = Dataset(path).describe()
    lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in facts.items())
    typer.echo(json.dumps(facts, indent=2) if as_json else "\n".join(lines))
