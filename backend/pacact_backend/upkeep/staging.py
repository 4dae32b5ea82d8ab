"""Copying what unfinished jobs have saved, while workers go on replacing and removing it."""

import shutil
from collections.abc import Collection
from pathlib import Path

from pacact_backend.jobs import files
from pacact_backend.store.base import Store
from pacact_engine.core.layout import METRICS, RESULT, RESUME

_FIRST = (*RESUME, METRICS)


def _copy(store: Store, source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("wb") as file:
            file.writelines(store.blocks(source))
    except FileNotFoundError:
        target.unlink()


def _copy_rest(store: Store, folder: Path, target: Path, copied: Collection[str] = ()) -> None:
    for name in store.listing(folder):
        if name not in copied:
            _copy(store, folder / name, target / name)


def _copy_attempt(store: Store, folder: Path, target: Path) -> None:
    """The saved state is copied first: the other files may be ahead of it, but never behind."""
    for name in _FIRST:
        _copy(store, folder / name, target / name)
    _copy_rest(store, folder, target, _FIRST)


def _standing(store: Store, job_id: str) -> tuple[int, bool]:
    """Return the latest attempt, and whether it has finished. Files vanish only after one of them changes."""
    latest = store.latest_attempt(job_id)
    return latest, RESULT in store.listing(store.folder(job_id, latest))


def stage_attempt(store: Store, stage: Path, job_id: str, attempt: int) -> None:
    """Copy an unfinished job's latest work into `stage`, laid out as a home.

    `attempt` is the job's number in the backup's tables. Later work is stored under that number, to resume from.
    """
    while True:
        latest, has_result = standing = _standing(store, job_id)
        target = files.attempt_folder(stage, job_id, min(latest, attempt))
        _copy_attempt(store, store.folder(job_id, latest), target)
        if _standing(store, job_id) == standing:
            break
        shutil.rmtree(target)
    if has_result:
        # The job has begun to remove the scratch files that its saved state refers to.
        for name in RESUME:
            (target / name).unlink(missing_ok=True)


def stage_upload(store: Store, stage: Path, job_id: str) -> None:
    """Copy what an import that has not ended is to read."""
    _copy_rest(store, store.upload_folder(job_id), files.upload_folder(stage, job_id))
