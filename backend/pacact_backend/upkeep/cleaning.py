"""Finding and removing the files that nothing refers to."""

import re
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import (
    ACTIVE,
    ON_DEMAND,
    ExperimentJob,
    Import,
    Job,
    JobManifest,
    MetricBlock,
    State,
)
from pacact_backend.jobs import files, manifests
from pacact_backend.upkeep.exclusion import upkeep_lock
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.spec.fields import JOB_ID

_TRASH = ".trash-"
_LONGEST_UPLOAD_S = 86_400
_BATCH = 200


@dataclass(frozen=True)
class Leftover:
    """A folder that nothing refers to."""

    path: Path
    reason: str
    size_bytes: int


def _with_inputs(job_ids: set[str], jobs: dict[str, Job]) -> set[str]:
    inputs = {input_id for job_id in job_ids if (input_id := jobs[job_id].input_id)}
    return job_ids | _with_inputs(inputs - job_ids, jobs) if inputs else job_ids


def _kept(session: Session, jobs: dict[str, Job]) -> set[str]:
    """Return every job of an experiment, archived or not, every import, and all that those were made from.

    Their finished tests stay too, since a checkpoint's card lists them, and so do their on-demand jobs.
    """
    needed = {
        *session.scalars(select(ExperimentJob.job_id).distinct()),
        *session.scalars(select(Import.job_id)),
        *(job.id for job in jobs.values() if job.state == State.RUNNING),
    }
    kept = _with_inputs(needed, jobs)
    damaged = manifests.known_damage(session, jobs)
    whole = [job for job in jobs.values() if job.id not in damaged]
    tests = [job for job in whole if job.stage == "evaluate" and job.state == State.SUCCEEDED]
    kept |= {job.id for job in tests if job.input_id in kept}
    kept |= {job.id for job in whole if job.queue == ON_DEMAND and job.input_id in kept}
    return kept


def _forget(session: Session, jobs: dict[str, Job], unwanted: set[str]) -> None:
    """Delete jobs, each before its input."""
    while leaves := sorted(unwanted - {jobs[job_id].input_id for job_id in unwanted}):
        for first in range(0, len(leaves), _BATCH):
            batch = leaves[first : first + _BATCH]
            session.execute(delete(MetricBlock).where(MetricBlock.job_id.in_(batch)))
            session.execute(delete(JobManifest).where(JobManifest.job_id.in_(batch)))
            session.execute(delete(Job).where(Job.id.in_(batch)))
        unwanted = unwanted - set(leaves)


def _leftovers_of(home: Path, folder: Path, job: Job | None) -> dict[Path, str]:
    """Return what can go of one job's folder or upload, with the reason. `job` is None if it is not kept."""
    if folder.parent.name == files.UPLOADS:
        is_waiting = job is not None and job.state in ACTIVE
        is_old = folder.exists() and time.time() - folder.stat().st_mtime > _LONGEST_UPLOAD_S
        return {folder: "an upload was cut short"} if is_old and not is_waiting else {}
    if job is None:
        return {folder: "no experiment has this job"}
    if job.state != State.SUCCEEDED:
        return {}  # It may yet resume from any of its attempts.
    final = files.attempt_folder(home, job.id, job.attempt)
    attempts = (path for path in sorted(folder.iterdir()) if path.is_dir() and path != final)
    return dict.fromkeys(attempts, "an attempt that was replaced")


def _candidates(home: Path) -> list[Path]:
    job_folders = (folder for folder in home.glob(f"{JOBS}/*") if re.fullmatch(JOB_ID, folder.name))
    return [*sorted(home.glob(f"{files.UPLOADS}/*")), *sorted(job_folders)]


def _size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _earlier_trash(home: Path) -> list[Leftover]:
    folders = sorted(home.glob(f"{_TRASH}*"))
    return [Leftover(folder, "an earlier clean-up was cut short", _size_bytes(folder)) for folder in folders]


def list_leftovers(database: Database) -> list[Leftover]:
    """Return what `clean` would remove."""
    home = database.settings.home
    with database.write() as session:
        jobs = {job.id: job for job in session.scalars(select(Job))}
        kept = {job_id: jobs[job_id] for job_id in _kept(session, jobs)}
    leftovers = _earlier_trash(home)
    for folder in _candidates(home):
        for path, reason in _leftovers_of(home, folder, kept.get(folder.name)).items():
            leftovers.append(Leftover(path, reason, _size_bytes(path)))
    return leftovers


def _remove_leftovers(database: Database, folders: list[Path]) -> list[Leftover]:
    """Folders move aside under the writers' lock, so that no new job can be using one."""
    home = database.settings.home
    trash = Path(tempfile.mkdtemp(prefix=_TRASH, dir=home))
    reasons: dict[Path, str] = {}
    with database.write() as session:
        names = [folder.name for folder in folders]
        jobs = {job.id: job for job in session.scalars(select(Job).where(Job.id.in_(names)))}
        for folder in folders:
            reasons |= _leftovers_of(home, folder, jobs.get(folder.name))
        places = {path: path.rename(trash / str(index)) for index, path in enumerate(reasons)}
    removed = [Leftover(path, reasons[path], _size_bytes(place)) for path, place in places.items()]
    shutil.rmtree(trash)
    return removed


def clean(database: Database) -> list[Leftover]:
    """Remove the jobs and files that nothing refers to, and return the folders.

    The jobs are forgotten for good before any file moves. So if this is interrupted, no job lacks its files,
    and the next clean-up finds what is left.
    """
    home = database.settings.home
    with upkeep_lock(home, wait=False):
        with database.write() as session:
            jobs = {job.id: job for job in session.scalars(select(Job))}
            _forget(session, jobs, set(jobs) - _kept(session, jobs))
        removed = _earlier_trash(home)
        for leftover in removed:
            shutil.rmtree(leftover.path)
        folders = _candidates(home)
        for first in range(0, len(folders), _BATCH):
            removed += _remove_leftovers(database, folders[first : first + _BATCH])
    return removed
