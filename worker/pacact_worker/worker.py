"""A Celery worker that, once woken, runs queued jobs until there are none."""

import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
from typing import Any

from celery import signals
from sqlalchemy.exc import DBAPIError

from pacact_backend.db.migrate import open_database
from pacact_backend.jobs import lifecycle, workers
from pacact_backend.jobs.broker import CPU, GPU, WAKE_TASK, Broker
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.settings import Settings
from pacact_worker.supervisor import Supervisor

log = logging.getLogger(__name__)


def _has_gpu() -> bool:
    """Torch decides, as it will in each job. It is asked in a child, and only where there is a driver."""
    probe = [sys.executable, "-c", "import sys, torch; sys.exit(not torch.cuda.is_available())"]
    return bool(shutil.which("nvidia-smi")) and subprocess.run(probe, capture_output=True).returncode == 0


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._database, self._broker = settings, open_database(settings), Broker(settings)
        self._name = f"{os.getpid()}@{socket.gethostname()}"
        self._queues = [GPU, CPU] if _has_gpu() else [CPU]
        self._shutdown = threading.Event()

    def _announce(self, lease_s: float) -> None:
        try:
            with self._database.write() as session:
                workers.announce(session, self._name, GPU in self._queues, lease_s)
        except DBAPIError as error:
            log.warning("The database did not answer: %s", error.orig)

    def _keep_announcing(self) -> None:
        while not self._shutdown.wait(self._settings.lease_s / 3):
            self._announce(self._settings.lease_s)

    def _wake(self, _job_id: str) -> None:
        """The database picks the job, so a late or repeated message does no harm, and the order is fair."""
        while not self._shutdown.is_set():
            with self._database.write() as session:
                claim = lifecycle.claim(session, self._name, self._queues, self._settings.lease_s)
            if claim is None:
                return
            title = f"{claim.description['stage']} job {claim.job_id}"
            log.info("Started %s, attempt %d", title, claim.attempt)
            outcome = Supervisor(self._settings, self._database, claim, self._shutdown).run()
            log.info("Ended %s: %s %s", title, outcome.kind, outcome.error or "")
            dispatch(self._database, self._broker)

    def run(self) -> None:
        def shutting_down(**_: Any) -> None:
            self._shutdown.set()

        def wake(job_id: str) -> None:
            self._wake(job_id)

        app = self._broker.app
        app.task(name=WAKE_TASK)(wake)
        signals.worker_shutting_down.connect(shutting_down, weak=False)
        # With a receiver here, Celery leaves our logging alone.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        self._announce(self._settings.lease_s)
        threading.Thread(target=self._keep_announcing, daemon=True).start()
        log.info("Worker %s is ready, on the %s", self._name, self._queues[0].upper())
        quiet = {"quiet": True, "without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        try:
            app.Worker(
                hostname=self._name, pool="threads", concurrency=1, queues=self._queues, **quiet
            ).start()
        finally:
            self._shutdown.set()
            self._announce(0)
