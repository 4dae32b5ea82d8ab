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
store = typer.Typer(help="Where the jobs' files are kept.", no_args_is_help=True)
app.add_typer(store, name="store")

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
    """Check the database, broker, disk, store, results, workers, device and renderers. Exits 1 if one fails."""
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep import doctor as checks

    with plain_errors():
        settings = load_settings(home)
    verdicts = []
    every_check = checks.all_checks(thorough, has_bucket=bool(settings.store_url))
    for name, check in ({"worker": checks.own_worker} if own_worker else every_check).items():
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
    typer.echo(f"Restored into {settings.store_url or settings.home}.")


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
        is_stored = leftover.path.is_relative_to(database.store.root)
        path = leftover.path.relative_to(database.store.root if is_stored else settings.home)
        typer.echo(f"{leftover.size_bytes / 1e6:9,.1f} MB  {path}: {leftover.reason}")
    total_mb = sum(leftover.size_bytes for leftover in leftovers) / 1e6
    typer.echo(f"{'Would remove' if dry_run else 'Removed'} {len(leftovers)} folders, {total_mb:,.1f} MB.")


@store.command()
def move(
    to: Annotated[str, typer.Argument(help="s3://bucket/prefix, or `home` for the home folder.")],
    home: Home = None,
) -> None:
    """Copy every job's files to another store, check them, and switch to it. Stop the server and workers first."""
    from pacact_backend.db.migrate import open_existing
    from pacact_backend.settings import bucket_url, load_settings
    from pacact_backend.upkeep.moving import move

    with plain_errors():
        try:
            store_url = None if to == "home" else bucket_url(to)
        except ValueError:
            raise PacactError(
                f"Give s3://bucket/prefix with the bucket in small letters, or home, not {to!r}"
            ) from None
        database = open_existing(load_settings(home))
        moved = move(database, store_url)
    typer.echo(f"Moved {moved.jobs:,} jobs, and copied {moved.copied_bytes / 1e6:,.1f} MB for them.")
    setting = f"Set PACACT_STORE_URL={store_url}" if store_url else "Unset PACACT_STORE_URL"
    typer.echo(f"{setting} for the server and every worker, and start them again.")
    typer.echo(f"The old copy stays in {database.store.name}/jobs. Remove it once you are content.")
    if moved.damaged:
        _report([f"These jobs were damaged before, and `pacact doctor` says how: {', '.join(moved.damaged)}"])
