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
from pacact_backend.db.models import ACTIVE, ON_DEMAND, ExperimentJob, Import, Job, MetricBlock, State
from pacact_backend.jobs import files
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.spec.fields import JOB_ID

_TRASH = ".trash-"
_LONGEST_UPLOAD_S = 86_400


@dataclass(frozen=True)
class Leftover:
    path: Path
    reason: str
    size_bytes: int


def _kept(session: Session, jobs: dict[str, Job]) -> set[str]:
    """Every job of an experiment, archived or not, every import, their inputs, and their on-demand jobs."""
    kept = {
        *session.scalars(select(ExperimentJob.job_id).distinct()),
        *session.scalars(select(Import.job_id)),
    }
    kept |= {
        job.id
        for job in jobs.values()
        if job.state == State.RUNNING or (job.queue == ON_DEMAND and job.input_id in kept)
    }
    while inputs := {input_id for key in kept if (input_id := jobs[key].input_id)} - kept:
        kept |= inputs
    return kept


def _leftovers(home: Path, jobs: dict[str, Job], kept: set[str]) -> dict[Path, str]:
    found = dict.fromkeys(home.glob(f"{_TRASH}*"), "an earlier clean-up was cut short")
    for folder in sorted(home.glob(f"{files.UPLOADS}/*")):
        is_waiting = folder.name in jobs and jobs[folder.name].state in ACTIVE
        if not is_waiting and time.time() - folder.stat().st_mtime > _LONGEST_UPLOAD_S:
            found[folder] = "an upload was cut short"
    for folder in (one for one in sorted(home.glob(f"{JOBS}/*")) if re.fullmatch(JOB_ID, one.name)):
        if folder.name not in kept:
            found[folder] = "no experiment has this job"
        elif (job := jobs[folder.name]).state == State.SUCCEEDED:
            # An unfinished job may yet resume from any of its attempts.
            final = files.attempt_folder(home, job.id, job.attempt)
            found |= {
                one: "an attempt that was replaced"
                for one in folder.iterdir()
                if one.is_dir() and one != final
            }
    return found


def clean(home: Path, database: Database, dry_run: bool) -> list[Leftover]:
    """Folders move aside under the writers' lock, so no submission can take up a job that is being removed."""
    with database.write() as session:
        jobs = {job.id: job for job in session.scalars(select(Job))}
        kept = _kept(session, jobs)
        found = _leftovers(home, jobs, kept)
        places = {path: path for path in found}
        if not dry_run:
            unwanted = set(jobs) - kept
            while leaves := unwanted - {jobs[key].input_id for key in unwanted}:
                session.execute(delete(MetricBlock).where(MetricBlock.job_id.in_(leaves)))
                session.execute(delete(Job).where(Job.id.in_(leaves)))
                unwanted -= leaves
            trash = Path(tempfile.mkdtemp(prefix=_TRASH, dir=home))
            places = {path: path.rename(trash / str(index)) for index, path in enumerate(found)}
    sizes = {
        path: sum(one.stat().st_size for one in place.rglob("*") if one.is_file())
        for path, place in places.items()
    }
    if not dry_run:
        shutil.rmtree(trash)
    return [Leftover(path, reason, sizes[path]) for path, reason in found.items()]
