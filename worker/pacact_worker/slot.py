"""One of a worker's places for a job. Each runs its own kind of job, one at a time, beside the others."""

import logging
import threading
from collections.abc import Sequence

from sqlalchemy import ColumnElement

from pacact_backend.db.database import Database
from pacact_backend.jobs import files, lifecycle
from pacact_backend.jobs.broker import Broker
from pacact_backend.jobs.compatibility import Compatibility
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.logs import surviving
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
        self._database = database
        self._settings = database.settings
        self._broker = broker
        self._compatibility = compatibility
        self._shutdown = shutdown
        self._queues = queues
        self._conditions = [*lifecycle.claimable(queues), *conditions]
        self._occupied = threading.Lock()

    def _wait_for_room(self) -> None:
        """Wait while the disk is full or the store is away, so that jobs carry on by themselves afterwards."""
        home, store = self._settings.home, self._database.store
        if files.disk_is_full(home):
            log.warning("The disk that holds %s is full. No job starts until there is room.", home)
        elif problem := store.problem():
            log.warning("%s. No job starts until it takes files.", problem)
        while (files.disk_is_full(home) or store.problem()) and not self._shutdown.wait(_FULL_DISK_POLL_S):
            pass

    def _claim(self) -> lifecycle.Claim | None:
        code_ids = self._compatibility.runnable(*self._conditions)
        if not code_ids:
            return None
        self._wait_for_room()
        if self._shutdown.is_set():
            return None
        with self._database.write() as session:
            return lifecycle.claim(session, self._worker_name, self._queues, self._settings.lease_s, code_ids)

    def _run(self, claim: lifecycle.Claim) -> None:
        title = f"{claim.description['stage']} job {claim.job_id}"
        about = {"worker": self._worker_name, "job": claim.job_id, "attempt": claim.attempt}
        log.info("Started %s, attempt %d", title, claim.attempt, extra=about)
        outcome = Supervisor(self._settings, self._database, claim, self._shutdown).run()
        about["outcome"] = outcome.kind
        log.info("Ended %s: %s %s", title, outcome.kind, outcome.error or "", extra=about)
        dispatch(self._database, self._broker)

    def work(self) -> None:
        """Run jobs until none is left. An error is logged, and the next poll carries on."""
        with self._occupied, surviving(log, "run the next job"):
            while claim := self._claim():
                self._run(claim)

    def poll(self, interval_s: float) -> None:
        """Look for work now and then, until the worker shuts down."""
        while not self._shutdown.wait(interval_s):
            self.work()
