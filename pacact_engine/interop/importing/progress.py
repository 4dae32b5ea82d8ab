"""What a run's folder says of itself while it is under way, for resuming it and for uploading it in parts."""

from pathlib import Path

from pydantic import BaseModel, Field

from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.files import reading, visible_files
from pacact_engine.core.layout import CACHE, JOB, MANIFEST, METRICS, RESULT, RESUME, RUN, SCRATCH, UNFINISHED
from pacact_engine.data.bounded import read_checked_json


class Identity(BaseModel):
    """What tells a later upload of a folder from the upload of another run."""

    id: str = Field(pattern="^[0-9a-f]{32}$")
    is_sharded: bool


class Unfinished(BaseModel):
    """A job that has been begun."""

    threads: int = Field(ge=1)
    error: str | None = None
    """Why it failed, if it has."""


def has_finished(folder: Path) -> bool:
    """Return whether a job once finished in this folder, whatever has become of its files since."""
    return (folder / RESULT).exists() or (folder / MANIFEST).exists()


def read_identity(folder: Path) -> Identity | None:
    """Read a run's identity. An experiment's archive, or a run of release 0.1.0, has none."""
    with reading(folder / RUN) as path:
        return Identity.model_validate(read_checked_json(path)) if path.exists() else None


def read_unfinished(folder: Path) -> Unfinished | None:
    """Read the note in a job's folder, if there is one."""
    with reading(folder / UNFINISHED) as path:
        return Unfinished.model_validate(read_checked_json(path)) if path.exists() else None


def files_to_upload(root: Path) -> list[Path]:
    """List a run's files, less its cache and its jobs' work in progress, which are large, and come and go."""
    files = []
    for path in sorted(root.glob("[!.]*")):
        if path.is_file():
            files.append(path)
        elif path.name not in (CACHE, JOBS):
            files += visible_files(path)
    # Asked before any is listed, and twice, since a job may finish meanwhile and its reader soon after.
    folders = sorted((root / JOBS).glob("[!.]*"))
    finished = {folder for folder in folders if has_finished(folder)}
    finished |= {folder for folder in folders if has_finished(folder)}
    for folder in folders:
        if folder in finished:
            passing = (SCRATCH, UNFINISHED, *RESUME)
            files += [
                path for path in visible_files(folder) if path.relative_to(folder).parts[0] not in passing
            ]
        else:
            files += [folder / name for name in (JOB, METRICS, UNFINISHED) if (folder / name).exists()]
    return files
