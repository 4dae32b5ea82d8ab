"""The commands that keep an installation well."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from pacact_backend.options import Home
from pacact_engine.cli.app import plain_errors
from pacact_engine.core.errors import PacactError

app = typer.Typer()

_PIPE = Path("-")


def _report(problems: list[str]) -> None:
    for problem in problems:
        typer.echo(problem, err=True)


@app.command()
def migrate(home: Home = None) -> None:
    """Bring the database to this release's schema, and list the files of jobs that have no manifest yet."""
    from pacact_backend.db.migrate import open_database
    from pacact_backend.jobs import damage, manifests
    from pacact_backend.settings import load_settings

    with plain_errors():
        database = open_database(load_settings(home))
        _report(damage.explain_all(database, manifests.take_missing(database)))
    typer.echo("The database is up to date.")


@app.command()
def doctor(
    home: Home = None,
    own_worker: Annotated[
        bool, typer.Option("--own-worker", help="Check only that a worker here is alive.")
    ] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Also hash the stored files that nothing has written to.")
    ] = False,
) -> None:
    """Check the database, broker, disk, stored results, workers, device and renderers. Exits 1 if one fails."""
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep import doctor as checks

    with plain_errors():
        settings = load_settings(home)
    verdicts = []
    for name, check in ({"worker": checks.own_worker} if own_worker else checks.all_checks(thorough)).items():
        verdict, finding = checks.examine(settings, check)
        typer.echo(f"{verdict:<5}{name:<10}{finding}".replace("\n", "\n" + " " * 15))
        verdicts.append(verdict)
    raise typer.Exit("FAIL" in verdicts)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="A new zip file, or - for standard output.")],
    home: Home = None,
) -> None:
    """Write the database and every job's files into one zip. The server can keep running.

    If some output is damaged, the rest is saved, and the command names the damage and exits 1.
    """
    from pacact_backend.db.migrate import open_existing
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep.backup import backup, write_backup

    with plain_errors():
        database = open_existing(load_settings(home))
        if file != _PIPE:
            saved = backup(database, file)
            typer.echo(
                f"Wrote {file}: {saved.experiments:,} experiments, {file.stat().st_size / 1e6:,.1f} MB."
            )
        elif sys.stdout.isatty():
            raise PacactError("A terminal would garble the zip. Redirect it, and give docker compose -T.")
        else:
            with tempfile.TemporaryDirectory() as scratch:
                saved = write_backup(database, sys.stdout.buffer, Path(scratch))
            typer.echo(f"Wrote {saved.experiments:,} experiments.", err=True)
    if saved.problems:
        _report(["Everything is in the backup, except for this damage:", *saved.problems])
        raise typer.Exit(1)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="A zip file, or - for standard input.")],
    home: Home = None,
) -> None:
    """Restore a backup into a new home and database, of either kind."""
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep.restoring import restore

    with plain_errors():
        settings = load_settings(home)
        if file != _PIPE:
            problems = restore(settings, file)
        else:
            # A zip is read from its end.
            settings.make_home()
            with tempfile.TemporaryFile(dir=settings.home) as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
                problems = restore(settings, copy)
    _report(problems)
    typer.echo(f"Restored into {settings.home}.")


@app.command()
def clean(
    home: Home = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and remove nothing.")] = False,
) -> None:
    """Remove the jobs and files that no experiment refers to."""
    from pacact_backend.db.migrate import open_existing
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep.cleaning import clean, list_leftovers

    with plain_errors():
        settings = load_settings(home)
        database = open_existing(settings)
        leftovers = list_leftovers(database) if dry_run else clean(database)
    for leftover in leftovers:
        path = leftover.path.relative_to(settings.home)
        typer.echo(f"{leftover.size_bytes / 1e6:9,.1f} MB  {path}: {leftover.reason}")
    total_mb = sum(leftover.size_bytes for leftover in leftovers) / 1e6
    typer.echo(f"{'Would remove' if dry_run else 'Removed'} {len(leftovers)} folders, {total_mb:,.1f} MB.")
