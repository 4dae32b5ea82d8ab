"""Recording trials. A folder's trials are stored together or not at all, and none is stored twice."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database, now
from pacact_backend.db.models import Job, Trial
from pacact_backend.jobs import manifests
from pacact_backend.trials import checkpoints, files
from pacact_backend.trials.reading import FORCES_DTYPE
from pacact_backend.trials.schemas import Added
from pacact_backend.web.dependencies import found
from pacact_engine.core.errors import PacactError
from pacact_engine.data.trials.folders import read_trials
from pacact_engine.data.trials.trial import NewTrial
from pacact_engine.interop.importing.archives import unpack


@dataclass(frozen=True)
class Sender:
    """Who records trials, and of which checkpoint."""

    user_id: int
    job_id: str


@dataclass(frozen=True)
class _Ready:
    trial: NewTrial
    packed: files.Packed | None

    @property
    def digest(self) -> str:
        """Of all that was said of the trial."""
        trial = self.trial
        said = [trial.outcome, trial.duration_s, trial.notes, self.packed.hashes if self.packed else []]
        return hashlib.sha256(json.dumps(said).encode()).hexdigest()


def _unknown(session: Session, job_id: str, batch: str, trials: list[_Ready]) -> list[_Ready]:
    """Return the trials that are not stored yet. One that is stored with other content is an error."""
    in_batch = select(Trial.name, Trial.digest).where(Trial.checkpoint_id == job_id, Trial.batch == batch)
    digests = dict(session.execute(in_batch).all())
    for ready in trials:
        if digests.get(ready.trial.name, ready.digest) == ready.digest:
            continue
        if not batch:
            raise PacactError("This trial was saved already, with other details. Reload the page to see it.")
        raise PacactError(
            f"Trial {ready.trial.name} of {batch} is recorded already, with other details, so nothing was added. "
            "If these are new trials, give the folder another name, or use --name. To correct that one, delete it."
        )
    return [ready for ready in trials if ready.trial.name not in digests]


def _row(ready: _Ready, sender: Sender, batch: str) -> Trial:
    trial, packed = ready.trial, ready.packed
    return Trial(
        checkpoint_id=sender.job_id,
        batch=batch,
        name=trial.name,
        digest=ready.digest,
        outcome=trial.outcome.value,
        duration_s=trial.duration_s,
        notes=trial.notes,
        remarks=trial.remarks,
        peak_n=float(trial.forces.by_step.max()) if trial.forces else None,
        forces=trial.forces.by_step.astype(FORCES_DTYPE).tobytes() if trial.forces else b"",
        files_id=packed.job.id if packed else None,
        video=packed.video if packed else None,
        user_id=sender.user_id,
    )


def store(database: Database, sender: Sender, batch: str, trials: list[NewTrial], scratch: Path) -> int:
    """Store those of the trials that are new in their batch, and return how many. Their files are moved away."""
    every = [_Ready(trial, files.pack(trial, scratch)) for trial in trials]
    with database.read() as session:
        fresh = _unknown(session, sender.job_id, batch, every)
    manifests.check(database, [sender.job_id])  # A checkpoint from before there were manifests gains one.
    with files.arriving(database, [ready.packed for ready in fresh if ready.packed]) as session:
        found(session, Job, sender.job_id)
        fresh = _unknown(session, sender.job_id, batch, fresh)
        weights = checkpoints.weights_of(session, [sender.job_id]).get(sender.job_id, "")
        created_at = now(session)
        for ready in fresh:
            if ready.packed:
                files.register(database, session, ready.packed)
            row = _row(ready, sender, batch)
            row.weights = weights
            row.created_at = created_at
            session.add(row)
    return len(fresh)


def control_hz(database: Database, job_id: str) -> float:
    """Return the rate to which the force logs of a checkpoint's trials are reduced."""
    with database.read() as session:
        return checkpoints.control_hz(session, found(session, Job, job_id))


def receive_folder(database: Database, sender: Sender, batch: str, archive: Path) -> Added:
    """Record the trials of an uploaded zip. `archive` lies in a folder of its own, which the caller removes."""
    scratch = archive.parent
    (folder := scratch / "unpacked").mkdir()
    unpack(archive, folder, 1e9 * database.settings.upload_limit_gb, whole=True)
    archive.unlink()
    trials = read_trials(folder, control_hz(database, sender.job_id), scratch / "cut")
    added = store(database, sender, batch, trials, scratch)
    with database.read() as session:
        total = checkpoints.describe(session, sender.job_id).trials
    return Added(
        added=added,
        known=len(trials) - added,
        total=total,
        remarks=[f"Trial {trial.name}: {remark}" for trial in trials for remark in trial.remarks],
        url=f"/trials/{sender.job_id}",
    )
