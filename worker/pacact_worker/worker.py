"""A Celery worker that, once woken, runs queued jobs until there are none."""

import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import signals
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import ERRANDS, Job, State
from pacact_backend.jobs import lifecycle, workers
from pacact_backend.jobs.broker import CPU, GPU, WAKE_TASK, Broker
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.settings import Settings
from pacact_worker.supervisor import Supervisor

_ERRAND_POLL_S = 0.5

log = logging.getLogger(__name__)


@contextmanager
def _outlasting_outages() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        log.warning("The database did not answer: %s", error.orig)


def _device() -> str:
    """Torch decides, as it will in each job. It is asked in a child, and only where there is a driver."""
    probe = [sys.executable, "-c", "import torch; print(torch.cuda.get_device_name())"]
    gpu = shutil.which("nvidia-smi") and subprocess.run(probe, capture_output=True, text=True).stdout.strip()
    return gpu or f"{workers.CPU_DEVICE}, {os.cpu_count()} cores"


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._database, self._broker = settings, open_database(settings), Broker(settings)
        self._name = f"{os.getpid()}@{socket.gethostname()}"
        self._device = _device()
        self._queues = [CPU] if self._device.startswith(workers.CPU_DEVICE) else [GPU, CPU]
        self._shutdown = threading.Event()

    def _announce(self) -> None:
        with _outlasting_outages(), self._database.write() as session:
            workers.announce(session, self._name, self._device, self._settings.lease_s)

    def _keep_announcing(self) -> None:
        while not self._shutdown.wait(self._settings.lease_s / 3):
            self._announce()

    def _work(self, queues: list[str]) -> None:
        """The database picks the job, so a late or repeated message does no harm, and the order is fair."""
        while not self._shutdown.is_set():
            with self._database.write() as session:
                claim = lifecycle.claim(session, self._name, queues, self._settings.lease_s)
            if claim is None:
                return
            title = f"{claim.description['stage']} job {claim.job_id}"
            log.info("Started %s, attempt %d", title, claim.attempt)
            outcome = Supervisor(self._settings, self._database, claim, self._shutdown).run()
            log.info("Ended %s: %s %s", title, outcome.kind, outcome.error or "")
            dispatch(self._database, self._broker)

    def _run_errands(self) -> None:
        """Someone is waiting at a page for these, and a busy worker takes no messages. So it looks for them."""
        waiting = select(Job.id).where(Job.state == State.QUEUED, Job.queue == ERRANDS).limit(1)
        while not self._shutdown.wait(_ERRAND_POLL_S):
            with _outlasting_outages():
                with self._database.read() as session:
                    any_waiting = session.scalar(waiting)
                if any_waiting:
                    self._work([ERRANDS])

    def run(self) -> None:
        def shutting_down(**_: Any) -> None:
            self._shutdown.set()

        def wake(_job_id: str) -> None:
            self._work(self._queues)

        app = self._broker.app
        app.task(name=WAKE_TASK)(wake)
        signals.worker_shutting_down.connect(shutting_down, weak=False)
        # With a receiver here, Celery leaves our logging alone.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        self._announce()
        errands = threading.Thread(target=self._run_errands)
        errands.start()
        threading.Thread(target=self._keep_announcing, daemon=True).start()
        log.info("Worker %s is ready, on the %s", self._name, self._queues[0].upper())
        quiet = {"quiet": True, "without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        try:
            app.Worker(
                hostname=self._name, pool="threads", concurrency=1, queues=self._queues, **quiet
            ).start()
        finally:
            self._shutdown.set()
            errands.join()
            with _outlasting_outages(), self._database.write() as session:
                workers.leave(session, self._name)
