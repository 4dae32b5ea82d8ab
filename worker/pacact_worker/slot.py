"""One of a worker's kinds of job. By itself a slot runs them one at a time, and under a pool several at once."""

import logging
import threading
from collections.abc import Callable, Sequence

from sqlalchemy import ColumnElement
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import Job
from pacact_backend.jobs import files, lifecycle
from pacact_backend.jobs.broker import Broker
from pacact_backend.jobs.compatibility import Compatibility
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.logs import surviving
from pacact_worker.launching import Placement
from pacact_worker.supervisor import Supervisor

_FULL_DISK_POLL_S = 2.0

log = logging.getLogger(__name__)


class Slot:
    """Claims and runs the jobs on `queues` that meet the `conditions`, and that this installation can run."""

    def __init__(
        self,
        worker_name: str,
        database: Database,
        broker: Broker,
        compatibility: Compatibility,
        shutdown: threading.Event,
        queues: Sequence[str],
        *conditions: ColumnElement[bool],
    ) -> None:
        self._worker_name = worker_name
        self.database = database
        self._settings = database.settings
        self._broker = broker
        self._compatibility = compatibility
        self.shutdown = shutdown
        self._queues = queues
        self._conditions = [*lifecycle.claimable(queues), *conditions]
        self._occupied = threading.Lock()

    def _wait_for_room(self) -> None:
        """Wait while the disk is full or the store is away, so that jobs carry on by themselves afterwards."""
        home, store = self._settings.home, self.database.store
        if files.disk_is_full(home):
            log.warning("The disk that holds %s is full. No job starts until there is room.", home)
        elif problem := store.problem():
            log.warning("%s. No job starts until it takes files.", problem)
        while (files.disk_is_full(home) or store.problem()) and not self.shutdown.wait(_FULL_DISK_POLL_S):
            pass

    def runnable_code(self) -> list[str]:
        """Return the code ids of the jobs that could be claimed, once there is room for their files."""
        code_ids = self._compatibility.runnable(*self._conditions)
        if code_ids:
            self._wait_for_room()
        return [] if self.shutdown.is_set() else code_ids

    def claim(
        self, session: Session, code_ids: list[str], admit: Callable[[Job], bool] = lambda _: True
    ) -> lifecycle.Claim | None:
        """Claim the job that is due, in a write transaction."""
        return lifecycle.claim(
            session, self._worker_name, self._queues, self._settings.lease_s, code_ids, admit
        )

    def _claim_next(self) -> lifecycle.Claim | None:
        code_ids = self.runnable_code()
        if not code_ids:
            return None
        with self.database.write() as session:
            return self.claim(session, code_ids)

    def run(self, claim: lifecycle.Claim, placement: Placement | None = None) -> None:
        """Run a claimed job to its end, and wake workers for the jobs that follow it."""
        if not self._compatibility.confirm(claim.job_id):
            # The code has changed since the verdict that the claim went by. That costs the job no retry.
            with self.database.write() as session:
                if job := lifecycle.held(session, claim):
                    lifecycle.finish(session, job, lifecycle.Outcome("stopped"))
            return
        title = f"{claim.description['stage']} job {claim.job_id}"
        about = {"worker": self._worker_name, "job": claim.job_id, "attempt": claim.attempt}
        log.info("Started %s, attempt %d", title, claim.attempt, extra=about)
        outcome = Supervisor(self._settings, self.database, claim, self.shutdown, placement).run()
        about["outcome"] = outcome.kind
        log.info("Ended %s: %s %s", title, outcome.kind, outcome.error or "", extra=about)
        dispatch(self.database, self._broker, only_new=True)

    def work(self) -> None:
        """Run jobs until none is left. An error is logged, and the next poll carries on."""
        with self._occupied, surviving(log, "run the next job"):
            while claim := self._claim_next():
                self.run(claim)

    def poll(self, interval_s: float) -> None:
        """Look for work now and then, until the worker shuts down."""
        while not self.shutdown.wait(interval_s):
            self.work()
