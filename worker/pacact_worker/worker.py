"""The worker: three slots for jobs, a heartbeat, and a Celery consumer that wakes it without delay."""

import logging
import os
import secrets
import socket
import threading

from celery import signals

from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import ON_DEMAND, UNSTARTED, Job
from pacact_backend.jobs import workers
from pacact_backend.jobs.broker import CPU, GPU, WAKE_TASK, Broker
from pacact_backend.jobs.compatibility import Compatibility
from pacact_backend.logs import surviving
from pacact_backend.settings import Settings
from pacact_engine.core import hardware
from pacact_engine.planning.plan import IMPORTS
from pacact_worker.slot import Slot

_POLL_S = 5.0
"""A message may be lost, or taken by a worker that cannot run the job. This is the longest that a job then waits."""
_ON_DEMAND_POLL_S = 0.5
"""Someone is waiting at a page for these jobs, and a busy worker takes no messages."""
_HEARTBEAT_S = 5.0

log = logging.getLogger(__name__)


class Worker:
    """Runs one experiment's job, one import and one other on-demand job at a time, so none waits for another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._database = open_database(settings)
        self._broker = Broker(settings)
        self._compatibility = Compatibility(self._database)
        # Containers on the host's network share its name, and each counts process ids from 1.
        self._name = f"{os.getpid()}-{secrets.token_hex(2)}@{socket.gethostname()}"
        gpu = hardware.gpu()
        self._device = gpu[0] if gpu else f"{workers.CPU_DEVICE}, {hardware.thread_count()} cores"
        self._queues = [GPU, CPU] if gpu else [CPU]
        self._shutdown = threading.Event()
        self._refused: list[str] = []

    def _announce(self) -> None:
        with surviving(log, "tell the server that this worker is alive"):
            refused = self._compatibility.refused(Job.state.in_(UNSTARTED))
            if refused and not self._refused:
                log.warning(
                    "Some jobs were planned with other code than is installed here, and are left alone."
                )
            self._refused = refused
            with self._database.write() as session:
                workers.announce(
                    session,
                    self._name,
                    self._device,
                    self._settings.lease_s,
                    hardware.memory_bytes(),
                    refused,
                )

    def _keep_announcing(self) -> None:
        while not self._shutdown.wait(min(_HEARTBEAT_S, self._settings.lease_s / 3)):
            self._announce()

    def _consume(self, slot: Slot) -> None:
        """Run Celery until a signal ends it. Each message sets the slot to work."""

        def wake(_job_id: str) -> None:
            slot.work()

        self._broker.app.task(name=WAKE_TASK)(wake)
        signals.worker_shutting_down.connect(lambda **_: self._shutdown.set(), weak=False)
        # With a receiver here, Celery leaves our logging alone.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        consumer = self._broker.app.Worker(
            hostname=self._name,
            pool="threads",
            concurrency=1,
            queues=self._queues,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
            redirect_stdouts=False,
        )
        consumer.start()

    def run(self) -> None:
        """Work until a signal comes. Running jobs then save their state and stop."""
        shared = (self._name, self._database, self._broker, self._compatibility, self._shutdown)
        experiments = Slot(*shared, self._queues)
        imports = Slot(*shared, [ON_DEMAND], Job.stage.in_(IMPORTS))
        on_demand = Slot(*shared, [ON_DEMAND], Job.stage.not_in(IMPORTS))
        threads = [
            threading.Thread(name="experiments", target=experiments.poll, args=[_POLL_S]),
            threading.Thread(name="imports", target=imports.poll, args=[_ON_DEMAND_POLL_S]),
            threading.Thread(name="on-demand", target=on_demand.poll, args=[_ON_DEMAND_POLL_S]),
            threading.Thread(name="heartbeat", target=self._keep_announcing),
        ]
        self._announce()
        for thread in threads:
            thread.start()
        log.info("Worker %s is ready, on the %s", self._name, self._queues[0].upper())
        try:
            self._consume(experiments)
        finally:
            self._shutdown.set()
            for thread in threads:
                thread.join()
            with (
                surviving(log, "tell the server that this worker has left"),
                self._database.write() as session,
            ):
                workers.leave(session, self._name)
