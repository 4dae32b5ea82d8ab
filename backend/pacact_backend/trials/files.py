"""A trial's force log and video. They are the output of a job of their own, which never runs.

So the store, its manifests, backups and `pacact clean` treat them as they treat any job's files.
"""

import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from fastapi import HTTPException
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import Job, Trial
from pacact_backend.jobs import attempts, lifecycle, packing
from pacact_engine.core.files import write_json
from pacact_engine.core.layout import JOB, RESULT
from pacact_engine.data.trials.trial import NewTrial
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.manifest import Manifest, read_manifest, write_manifest
from pacact_engine.spec.stages import TRIAL_FILES
from pacact_engine.spec.task_info import OFFLINE

FORCE_LOG = "force.csv"
_RESULT = {"seconds": 0.0}


class Packed(NamedTuple):
    """A trial's files in a folder that is ready for the store."""

    job: StageJob
    folder: Path
    manifest: Manifest
    video: str | None
    """The video's name in the folder."""

    @property
    def hashes(self) -> list[str]:
        """Of the force log and the video."""
        return [self.manifest[name].sha256 for name in (FORCE_LOG, self.video) if name in self.manifest]


def pack(trial: NewTrial, scratch: Path) -> Packed | None:
    """Move a trial's files into a new folder under `scratch`, if it has any."""
    if not (trial.force_file or trial.video_file):
        return None
    job = StageJob(
        stage=TRIAL_FILES,
        task=OFFLINE,
        task_version=1,
        policy=None,
        seed=None,
        settings={},
        input=None,
        made_with={},
        salt=secrets.token_hex(12),
        chunk_size=None,
        episode_seeds=(),
    )
    folder = scratch / job.id
    write_json(folder / JOB, job.model_dump(mode="json"))
    write_json(folder / RESULT, _RESULT)
    video = None
    if trial.force_file:
        trial.force_file.rename(folder / FORCE_LOG)
    if trial.video_file:
        video = f"video{trial.video_file.suffix.lower()}"
        trial.video_file.rename(folder / video)
    write_manifest(folder)
    return Packed(job, folder, read_manifest(folder), video)


def arriving(database: Database, packs: Iterable[Packed]) -> AbstractContextManager[Session]:
    """Move the files into the store, and give the transaction in which to `register` them."""
    return attempts.adopting(database, {packed.job.id: packed.folder for packed in packs})


def register(database: Database, session: Session, packed: Packed) -> None:
    """Add the files' job and its manifest."""
    lifecycle.adopt(session, packed.job.id, packed.job, _RESULT)
    attempts.store_output(database, session, session.get_one(Job, packed.job.id))


def fetch(database: Database, trial: Trial, name: str | None, what: str) -> Path:
    """Return one of a trial's files, or raise an error that says why there is none."""
    if not (name and trial.files_id):
        raise HTTPException(404, f"This trial has no {what}.")
    packing.require_whole(database, [trial.files_id], name.__eq__)
    return database.store.fetch(database.store.folder(trial.files_id, 1) / name)
