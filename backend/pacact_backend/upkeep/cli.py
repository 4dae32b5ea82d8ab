"""The commands that keep an installation well."""

from pathlib import Path
from typing import Annotated

import typer

from pacact_backend.options import Home
from pacact_engine.cli.app import plain_errors

app = typer.Typer()

BackupFile = Annotated[Path, typer.Argument(dir_okay=False, help="A zip file.")]


@app.command()
def migrate(home: Home = None) -> None:
    """Bring the database to this release's schema. Every other command does so too."""
    from pacact_backend.db.migrate import open_database
    from pacact_backend.settings import load_settings

    with plain_errors():
        open_database(load_settings(home))
    typer.echo("The database is up to date.")


@app.command()
def doctor(
    home: Home = None,
    own_worker: Annotated[
        bool, typer.Option("--own-worker", help="Check only that a worker here is alive.")
    ] = False,
) -> None:
    """Check the database, broker, disk, workers, device and renderers. Exits 1 if one fails."""
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep import doctor as checks

    with plain_errors():
        settings, verdicts = load_settings(home), []
    for name, check in ({"worker": checks.own_worker} if own_worker else checks.CHECKS).items():
        verdict, finding = checks.examine(settings, check)
        typer.echo(f"{verdict:<5}{name:<10}{finding}")
        verdicts.append(verdict)
    raise typer.Exit("FAIL" in verdicts)


@app.command()
def backup(file: BackupFile, home: Home = None) -> None:
    """Write the database and every job's files into one zip. The server can keep running."""
    from pacact_backend.db.migrate import open_existing
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep.backup import backup

    with plain_errors():
        settings = load_settings(home)
        count = backup(settings, open_existing(settings), file)
    typer.echo(f"Wrote {file}: {count:,} experiments, {file.stat().st_size / 1e6:,.1f} MB.")


@app.command()
def restore(file: BackupFile, home: Home = None) -> None:
    """Restore a backup into a new home and database, of either kind."""
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep.backup import restore

    with plain_errors():
        restore(settings := load_settings(home), file)
    typer.echo(f"Restored into {settings.home}.")


@app.command()
def clean(
    home: Home = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and remove nothing.")] = False,
) -> None:
    """Remove the jobs and files that no experiment refers to."""
    from pacact_backend.db.migrate import open_existing
    from pacact_backend.settings import load_settings
    from pacact_backend.upkeep.cleaning import clean

    with plain_errors():
        settings = load_settings(home)
        found = clean(settings.home, open_existing(settings), dry_run)
    for one in found:
        typer.echo(f"{one.size_bytes / 1e6:9,.1f} MB  {one.path.relative_to(settings.home)}: {one.reason}")
    total = sum(one.size_bytes for one in found) / 1e6
    typer.echo(f"{'Would remove' if dry_run else 'Removed'} {len(found)} folders, {total:,.1f} MB.")
