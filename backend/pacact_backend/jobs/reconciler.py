"""The web process's thread that mends what workers and the broker drop."""

import logging
import threading
import time

from pacact_backend.db.database import Database
from pacact_backend.jobs import lifecycle
from pacact_backend.jobs.broker import Broker
from pacact_backend.jobs.dispatch import dispatch

log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, database: Database, broker: Broker, lease_s: float) -> None:
        self._database, self._broker, self._lease_s = database, broker, lease_s
        self._poked, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="reconciler", daemon=True)
        self._trust_leases_from = 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.poke()
        self._thread.join(timeout=10)

    def poke(self) -> None:
        """Publish new jobs now. Requests leave that to this thread, so they never wait for the broker."""
        self._poked.set()

    def reconcile(self) -> None:
        try:
            with self._database.write() as session:
                session.connection()  # Takes the writers' lock: an outage shows here even while leases are spared.
                if time.monotonic() >= self._trust_leases_from:
                    lifecycle.expire_leases(session)
            dispatch(self._database, self._broker, resend=True)
            self._broker.prune()
        except Exception as error:
            # Healthy workers could not renew either. Give them one lease to do so.
            self._trust_leases_from = time.monotonic() + self._lease_s
            log.warning("Could not reconcile jobs: %s", error)

    def _run(self) -> None:
        while not self._stopping:
            self.reconcile()
            self._poked.wait(min(5.0, self._lease_s / 3))
            self._poked.clear()
