"""A folder of trials: one CSV file with a row for each, and their force logs and videos."""

from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import named_from, visible_files
from pacact_engine.data.metadata import INFO
from pacact_engine.data.trials.attachments import attach
from pacact_engine.data.trials.force_logs import read_force_log
from pacact_engine.data.trials.listing import has_outcomes, read_listing
from pacact_engine.data.trials.recordings import read_recording
from pacact_engine.data.trials.trial import Forces, NewTrial
from pacact_engine.data.trials.videos import MEDIA_TYPES, check_video

_TABLES = (".csv", ".tsv")
_PLAIN_TEXT = (".txt", ".dat", ".log")
"""Such a file is a force log only if a row names it, since it may as well be a README."""
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def _with_suffix(paths: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _find_listing(paths: list[Path]) -> Path | None:
    tables = _with_suffix(paths, (*_TABLES, ".txt"))
    listings = [path for path in tables if path.stem.lower() == "trials"]
    listings = listings or [path for path in _with_suffix(tables, _TABLES) if has_outcomes(path)]
    if len(listings) > 1:
        raise PacactError(f"Both {listings[0]} and {listings[1]} list trials. Add one folder at a time")
    return listings[0] if listings else None


def _read_listed(listing: Path, paths: list[Path], control_hz: float) -> list[NewTrial]:
    rows = read_listing(listing)
    named = {row.force.casefold().replace("\\", "/").rpartition("/")[2] for row in rows}
    logs = _with_suffix(paths, _TABLES)
    logs += [path for path in _with_suffix(paths, _PLAIN_TEXT) if path.name.casefold() in named]
    force_files = attach(listing, rows, "force", [path for path in logs if path != listing])
    video_files = attach(listing, rows, "video", _with_suffix(paths, tuple(MEDIA_TYPES)))
    for path in video_files.values():
        check_video(path)
    forces = {name: Forces.of(read_force_log(path), control_hz) for name, path in force_files.items()}
    return [
        NewTrial(
            name=row.name,
            outcome=row.outcome,
            given_duration_s=row.duration_s,
            notes=row.notes,
            forces=forces.get(row.name),
            force_file=force_files.get(row.name),
            video_file=video_files.get(row.name),
        )
        for row in rows
    ]


def read_trials(folder: Path, control_hz: float, scratch: Path) -> list[NewTrial]:
    """Read every trial of a folder or a LeRobot recording, or raise an error that names the first fault.

    Forces are reduced to steps of `control_hz`. A recording's files are cut apart under `scratch`.
    """
    paths = visible_files(folder)
    recordings = [path.parents[1] for path in paths if path.match(INFO)]
    with named_from(folder):
        listing = _find_listing(paths)
        if len(recordings) > 1:
            raise PacactError(f"Both {recordings[0]} and {recordings[1]} are recordings. Add one at a time")
        if recordings:
            return read_recording(recordings[0], listing, control_hz, scratch)
        if listing:
            return _read_listed(listing, paths, control_hz)
        if spreadsheets := _with_suffix(paths, _SPREADSHEETS):
            raise PacactError(f"{spreadsheets[0]} is a spreadsheet. Save it as trials.csv, in CSV UTF-8")
        raise PacactError(
            f"The folder has no trials.csv, no other CSV with a column `outcome`, and no {INFO}"
        )
