"""A Celery worker that, once woken, runs queued jobs until there are none."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import signals
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import ON_DEMAND, Job, State
from pacact_backend.jobs import files, lifecycle, workers
from pacact_backend.jobs.broker import CPU, GPU, WAKE_TASK, Broker
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.settings import Settings
from pacact_engine.core import hardware
from pacact_worker.supervisor import Supervisor

_ON_DEMAND_POLL_S = 0.5
_RETRY_S = 2.0

log = logging.getLogger(__name__)


@contextmanager
def _outlasting_outages() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        log.warning("The database did not answer: %s", error.orig)


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._database, self._broker = settings, open_database(settings), Broker(settings)
        self._name = f"{os.getpid()}@{socket.gethostname()}"
        gpu = hardware.gpu()
        self._device = gpu[0] if gpu else f"{workers.CPU_DEVICE}, {os.cpu_count()} cores"
        self._queues = [GPU, CPU] if gpu else [CPU]
        self._shutdown = threading.Event()

    def _announce(self) -> None:
        with _outlasting_outages(), self._database.write() as session:
            workers.announce(
                session, self._name, self._device, self._settings.lease_s, hardware.memory_bytes()
            )

    def _keep_announcing(self) -> None:
        while not self._shutdown.wait(self._settings.lease_s / 3):
            self._announce()

    def _has_room(self) -> bool:
        """Waits while the disk is full, so that jobs carry on by themselves once it is not. False on shutdown."""
        if files.disk_is_full(self._settings.home):
            log.warning(
                "The disk that holds %s is full. No job starts until there is room.", self._settings.home
            )
        while files.disk_is_full(self._settings.home) and not self._shutdown.wait(_RETRY_S):
            pass
        return not self._shutdown.is_set()

    def _work(self, queues: list[str]) -> None:
        """The database picks the job, so a late or repeated message does no harm, and the order is fair."""
        while self._has_room():
            try:
                with self._database.write() as session:
                    claim = lifecycle.claim(session, self._name, queues, self._settings.lease_s)
            except DBAPIError as error:
                log.warning("Could not ask for a job: %s", error.orig)
                self._shutdown.wait(_RETRY_S)
                continue
            if claim is None:
                return
            title = f"{claim.description['stage']} job {claim.job_id}"
            about = {"worker": self._name, "job": claim.job_id, "attempt": claim.attempt}
            log.info("Started %s, attempt %d", title, claim.attempt, extra=about)
            outcome = Supervisor(self._settings, self._database, claim, self._shutdown).run()
            log.info(
                "Ended %s: %s %s",
                title,
                outcome.kind,
                outcome.error or "",
                extra=about | {"outcome": outcome.kind},
            )
            with _outlasting_outages():
                dispatch(self._database, self._broker)

    def _run_on_demand(self) -> None:
        """Someone is waiting at a page for these, and a busy worker takes no messages. So it looks for them."""
        waiting = select(Job.id).where(Job.state == State.QUEUED, Job.queue == ON_DEMAND).limit(1)
        while not self._shutdown.wait(_ON_DEMAND_POLL_S):
            with _outlasting_outages():
                with self._database.read() as session:
                    any_waiting = session.scalar(waiting)
                if any_waiting:
                    self._work([ON_DEMAND])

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
        on_demand = threading.Thread(target=self._run_on_demand)
        on_demand.start()
        threading.Thread(target=self._keep_announcing, daemon=True).start()
        log.info("Worker %s is ready, on the %s", self._name, self._queues[0].upper())
        quiet = {
            "quiet": True,
            "without_gossip": True,
            "without_mingle": True,
            "without_heartbeat": True,
            "redirect_stdouts": False,
        }
        try:
            app.Worker(
                hostname=self._name, pool="threads", concurrency=1, queues=self._queues, **quiet
            ).start()
        finally:
            self._shutdown.set()
            on_demand.join()
            with _outlasting_outages(), self._database.write() as session:
                workers.leave(session, self._name)
