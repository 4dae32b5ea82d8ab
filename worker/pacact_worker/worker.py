"""The worker: a pool and two slots for jobs, a heartbeat, and a Celery consumer that wakes it without delay."""

import logging
import os
import secrets
import signal
import socket
import sys
import threading
import time

from celery import signals
from sqlalchemy import ColumnElement, exists, select

from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import ON_DEMAND, UNSTARTED, Job, State
from pacact_backend.jobs import demand, lifecycle, workers
from pacact_backend.jobs.broker import CPU, GPU, WAKE_TASK, Broker
from pacact_backend.jobs.compatibility import Compatibility
from pacact_backend.logs import surviving
from pacact_backend.settings import Settings
from pacact_engine.core import hardware
from pacact_engine.planning.plan import IMPORTS
from pacact_engine.runtime.capacity import Machine
from pacact_engine.runtime.processes.signals import STOP_SIGNALS
from pacact_worker.pool import Pool
from pacact_worker.slot import Slot

_POLL_S = 5.0
"""A message may be lost, or taken by a worker that cannot run the job. This is the longest that a job then waits."""
_ON_DEMAND_POLL_S = 0.5
"""Someone is waiting at a page for these jobs, and a busy worker takes no messages."""
_HEARTBEAT_S = 5.0
_IDLE_POLL_S = 1.0
_IDLE_S = 8.0
"""How long a batch job's worker stays with nothing to do. The server takes up to 5 s to move jobs to its queue."""

log = logging.getLogger(__name__)


class Worker:
    """Runs experiments' jobs, and beside them one import and one other on-demand job, so none waits for another."""

    def __init__(self, settings: Settings, exit_when_idle: bool = False) -> None:
        self._settings = settings
        self._exit_when_idle = exit_when_idle
        self._machine = Machine.here(settings.worker_jobs)
        self._database = open_database(settings)
        self._broker = Broker(settings)
        self._compatibility = Compatibility(self._database)
        # Containers on the host's network share its name, and each counts process ids from 1.
        self._name = f"{os.getpid()}-{secrets.token_hex(2)}@{socket.gethostname()}"
        gpu = hardware.gpu()
        self._device = gpu[0] if gpu else f"{workers.CPU_DEVICE}, {hardware.thread_count()} cores"
        if len(self._machine.gpus) > 1:
            self._device = f"{len(self._machine.gpus)} × {self._device}"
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

    def is_needed(self) -> bool:
        """Return whether this worker has a job, could take one, or will soon be able to."""
        own = select(exists().where(Job.state == State.RUNNING, Job.worker == self._name))
        coming: list[ColumnElement[bool]] = [Job.code_id.not_in(self._refused)]
        if GPU not in self._queues:
            coming.append(~Job.needs_gpu)
        # A job moves from waiting through queued to running. Asked in that order, none slips between two questions.
        with self._database.read() as session:
            if demand.more_is_coming(session, *coming):
                return True
        if self._compatibility.runnable(*lifecycle.claimable([*self._queues, ON_DEMAND])):
            return True
        with self._database.read() as session:
            return bool(session.scalar(own))

    def _leave_when_idle(self) -> None:
        needed_at = time.monotonic()
        while not self._shutdown.wait(_IDLE_POLL_S):
            is_needed = True  # A database that does not answer is no sign that the work is done.
            with surviving(log, "look for work"):
                is_needed = self.is_needed()
            if is_needed:
                needed_at = time.monotonic()
            elif time.monotonic() - needed_at >= _IDLE_S:
                log.info("Nothing is left to do here")
                os.kill(os.getpid(), signal.SIGTERM)

    def _consume(self, pool: Pool) -> None:
        """Run Celery until a signal ends it. Each message sets the pool to work."""

        def wake(_job_id: str) -> None:
            pool.work()

        def shut_down(**_: object) -> None:
            self._shutdown.set()
            pool.notice_shutdown()

        class Consumer(self._broker.app.Worker):  # type: ignore[name-defined, misc]
            def install_platform_tweaks(self, worker: object) -> None:
                super().install_platform_tweaks(worker)
                # Celery would only print its threads' stacks.
                signal.signal(signal.SIGUSR1, signal.getsignal(signal.SIGTERM))

        self._broker.app.task(name=WAKE_TASK)(wake)
        signals.worker_shutting_down.connect(shut_down, weak=False)
        # With a receiver here, Celery leaves our logging alone.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        consumer = Consumer(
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
        experiments = Pool(Slot(*shared, self._queues), self._machine)
        imports = Slot(*shared, [ON_DEMAND], Job.stage.in_(IMPORTS))
        on_demand = Slot(*shared, [ON_DEMAND], Job.stage.not_in(IMPORTS))
        threads = [
            threading.Thread(name="experiments", target=experiments.poll, args=[_POLL_S]),
            threading.Thread(name="imports", target=imports.poll, args=[_ON_DEMAND_POLL_S]),
            threading.Thread(name="on-demand", target=on_demand.poll, args=[_ON_DEMAND_POLL_S]),
            threading.Thread(name="heartbeat", target=self._keep_announcing),
        ]
        if self._exit_when_idle:
            threads.append(threading.Thread(name="idleness", target=self._leave_when_idle))
        # Jobs are claimed from now on, and Celery takes a moment to put its own handlers in place.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: sys.exit())
        self._announce()
        try:
            for thread in threads:
                thread.start()
            log.info("Worker %s is ready, on the %s", self._name, self._queues[0].upper())
            self._consume(experiments)
        finally:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            self._shutdown.set()
            experiments.notice_shutdown()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
            with (
                surviving(log, "tell the server that this worker has left"),
                self._database.write() as session,
            ):
                workers.leave(session, self._name)
