"""The web process's thread that mends what workers drop, and wakes them for new jobs."""

import logging
import threading
import time

from sqlalchemy import select

from pacact_backend.db.database import Database
from pacact_backend.db.models import Job, State
from pacact_backend.jobs import lifecycle, workers
from pacact_backend.jobs.broker import Broker
from pacact_backend.jobs.compatibility import runs_here
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.jobs.statistics import QueueStatistics
from pacact_backend.logs import surviving
from pacact_engine.planning.plan import IMPORTS

log = logging.getLogger(__name__)


def fail_outdated_jobs(database: Database) -> None:
    """Fail the queued jobs whose code neither the server nor any live worker has, as after an upgrade.

    A job that the server could run goes on waiting: there the workers are what needs an upgrade.
    """
    with database.read() as session:
        alive = workers.alive(session)
        refused = {code for worker in alive for code in worker.refused}
        if not refused:
            return
        queued = session.scalars(select(Job).where(Job.state == State.QUEUED, Job.code_id.in_(refused)))
        stranded = [job for job in queued if workers.all_refuse(alive, job)]
    samples = {job.code_id: job.id for job in stranded}
    outdated = {code for code, job_id in samples.items() if not runs_here(database, job_id)}
    if not outdated:
        return
    with database.write() as session:
        failed = lifecycle.fail_outdated(session, [job.id for job in stranded if job.code_id in outdated])
    for job in failed:
        if job.stage in IMPORTS:
            database.store.remove(database.store.upload_folder(job.id))


class Reconciler:
    """Every few seconds, requeues the jobs of dead workers, fails outdated ones, and dispatches new ones."""

    def __init__(self, database: Database, broker: Broker, lease_s: float) -> None:
        self._database = database
        self._broker = broker
        self._lease_s = lease_s
        self._statistics = QueueStatistics(database)
        self._poked = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="reconciler", daemon=True)
        self._trust_leases_from = 0.0

    def start(self) -> None:
        """Start the thread."""
        self._thread.start()

    def stop(self) -> None:
        """Let the thread finish its round, and end it."""
        self._stopping = True
        self.poke()
        self._thread.join(timeout=10)

    def poke(self) -> None:
        """Publish new jobs now. Requests leave that to this thread, so they never wait for the broker."""
        self._poked.set()

    def _expire_leases(self) -> None:
        try:
            with self._database.write() as session:
                session.connection()  # Takes the writers' lock: an outage shows here even while leases are spared.
                if time.monotonic() >= self._trust_leases_from:
                    lifecycle.expire_leases(session)
        except Exception:
            # Healthy workers could not renew either. Give them one lease to do so.
            self._trust_leases_from = time.monotonic() + self._lease_s
            raise

    def reconcile(self) -> None:
        """Do one round. A step that fails is logged, and does not hold up the others."""
        with surviving(log, "requeue the jobs of lost workers"):
            self._expire_leases()
        with surviving(log, "sample the queue"):
            self._statistics.refresh()
        with surviving(log, "look for outdated jobs"):
            fail_outdated_jobs(self._database)
        with surviving(log, "dispatch jobs"):
            dispatch(self._database, self._broker)
        with surviving(log, "delete delivered messages"):
            self._broker.prune()

    def _run(self) -> None:
        while not self._stopping:
            self._poked.clear()
            self.reconcile()
            if not self._stopping:
                self._poked.wait(min(5.0, self._lease_s / 3))
