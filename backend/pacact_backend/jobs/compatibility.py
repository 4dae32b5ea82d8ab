"""Which jobs this installation can run. A job runs only with the code and packages that it was planned with."""

import hashlib
import json
import logging
import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from pacact_backend.db.database import Database
from pacact_backend.db.models import Job
from pacact_engine.planning.fingerprint import can_run
from pacact_engine.planning.plan import StageJob

_REMEMBERED_S = 30.0
"""How long a verdict holds. Code can be installed or edited under a running process."""

log = logging.getLogger(__name__)


def code_id(job: StageJob) -> str:
    """Name all that decides whether an installation can run the job. Jobs with one code id share that verdict."""
    needs = json.dumps([job.stage, job.task, job.made_with], sort_keys=True)
    return hashlib.sha256(needs.encode()).hexdigest()[:16]


def runs_here(database: Database, job_id: str) -> bool:
    """Return whether this installation can run the stored job, by reading what is installed now."""
    with database.read() as session:
        description = session.scalar(select(Job.description).where(Job.id == job_id))
    try:
        return can_run(StageJob.model_validate(description))
    except Exception as error:
        # Another release may describe a stage or a setting that this one has never heard of.
        log.warning("This installation cannot read job %s: %r", job_id, error)
        return False


@dataclass(frozen=True)
class _Verdict:
    runs: bool
    given_at: float


class Compatibility:
    """A worker's verdicts on the stored jobs, remembered by code id. No lock is held while it reads source."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._verdicts: dict[str, _Verdict] = {}

    def _samples(self, *conditions: ColumnElement[bool]) -> dict[str, str]:
        """Return one job's id for each code id."""
        query = select(Job.code_id, func.min(Job.id)).where(*conditions).group_by(Job.code_id)
        with self._database.read() as session:
            return dict(session.execute(query).all())

    def _check(self, code: str, job_id: str) -> bool:
        runs = runs_here(self._database, job_id)
        self._verdicts[code] = _Verdict(runs, time.monotonic())
        return runs

    def _runs(self, code: str, job_id: str) -> bool:
        verdict = self._verdicts.get(code)
        if verdict and time.monotonic() < verdict.given_at + _REMEMBERED_S:
            return verdict.runs
        return self._check(code, job_id)

    def refused(self, *conditions: ColumnElement[bool]) -> list[str]:
        """Return the code ids that cannot run here, among the jobs that meet the conditions."""
        return [code for code, job_id in self._samples(*conditions).items() if not self._runs(code, job_id)]

    def runnable(self, *conditions: ColumnElement[bool]) -> list[str]:
        """Return the code ids that can run here, among the jobs that meet the conditions."""
        return [code for code, job_id in self._samples(*conditions).items() if self._runs(code, job_id)]

    def confirm(self, job_id: str) -> bool:
        """Return whether a job that has just been claimed can run here, by reading what is installed now."""
        return all(self._check(code, job_id) for code in self._samples(Job.id == job_id))
