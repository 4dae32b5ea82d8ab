"""Copying what unfinished jobs have saved, while workers go on replacing and removing it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pacact_backend.jobs import files
from pacact_engine.core.files import is_litter
from pacact_engine.core.layout import METRICS, RESULT, RESUME


def _names_in(folder: Path) -> list[str]:
    """List the visible files. The folder may vanish meanwhile, which `Path.rglob` does not bear."""
    paths = (Path(root, name).relative_to(folder) for root, _, names in os.walk(folder) for name in names)
    return sorted(path.as_posix() for path in paths if not is_litter(path.parts))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        shutil.copyfile(source, target)


def _copy_attempt(folder: Path, target: Path) -> None:
    """The saved state is copied first: the other files may be ahead of it, but never behind."""
    first = (*RESUME, METRICS)
    for name in first:
        _copy(folder / name, target / name)
    for name in _names_in(folder):
        if name not in first:
            _copy(folder / name, target / name)


def _standing(home: Path, job_id: str) -> tuple[int, bool]:
    """Return the latest attempt on disk, and whether it has finished. Files vanish only after one of them changes."""
    latest = max(files.attempts_on_disk(home, job_id), default=0)
    return latest, (files.attempt_folder(home, job_id, latest) / RESULT).exists()


def stage_attempt(home: Path, stage: Path, job_id: str, attempt: int) -> None:
    """Copy an unfinished job's latest work into `stage`, laid out as a home.

    `attempt` is the job's number in the backup's tables. Later work is stored under that number, to resume from.
    """
    while True:
        latest, has_result = standing = _standing(home, job_id)
        target = files.attempt_folder(stage, job_id, min(latest, attempt))
        _copy_attempt(files.attempt_folder(home, job_id, latest), target)
        if _standing(home, job_id) == standing:
            break
        shutil.rmtree(target)
    if has_result:
        # The job has begun to remove the scratch files that its saved state refers to.
        for name in RESUME:
            (target / name).unlink(missing_ok=True)


def stage_upload(home: Path, stage: Path, job_id: str) -> None:
    """Copy what an import that has not ended is to read."""
    folder = files.upload_folder(home, job_id)
    for name in _names_in(folder):
        _copy(folder / name, files.upload_folder(stage, job_id) / name)
