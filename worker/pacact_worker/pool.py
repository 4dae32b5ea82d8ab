"""A worker's places for experiments' jobs: as many at a time as its cores, memory and GPUs allow."""

import threading
from contextlib import closing
from typing import NamedTuple

from sqlalchemy.orm import Session

from pacact_backend.db.models import Job
from pacact_backend.jobs import lifecycle
from pacact_backend.jobs.demand import Backlog
from pacact_backend.logs import surviving
from pacact_engine.planning.memory import expected_bytes
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.runtime.capacity import Capacity, Machine, Share
from pacact_engine.runtime.processes.forking import ForkServer, can_fork
from pacact_worker.launching import Placement
from pacact_worker.slot import Slot, log

_RETRY_S = 5.0
"""How often a job that has no room is looked at again, although nothing has ended here. Another may be due by then."""


class Admitted(NamedTuple):
    """A claimed job, and the part of the machine that is held for it."""

    claim: lifecycle.Claim
    placement: Placement


class _Admission:
    """Decides, within one claim's transaction, whether the job that is due has room."""

    def __init__(self, session: Session, capacity: Capacity, backlog: Backlog | None) -> None:
        self._session = session
        self._capacity = capacity
        self._backlog = backlog
        self.share: Share | None = None
        self.earlier_threads: int | None = None
        self.was_asked = False

    def _memory_bytes(self, job: Job) -> float:
        chain = [StageJob.model_validate(row.description) for row in lifecycle.chain(self._session, job)]
        return expected_bytes(Plan(jobs={planned.id: planned for planned in chain}, runs=()), chain[-1])

    def admit(self, job: Job) -> bool:
        self.was_asked = True
        self.earlier_threads = job.threads
        machine = self._capacity.machine
        threads, memory_bytes = machine.cores, 0.0
        if self._backlog:
            memory_bytes = self._memory_bytes(job)
            threads = machine.threads_for(self._backlog.side_by_side(job), memory_bytes)
        self.share = self._capacity.take(job.threads or threads, memory_bytes)
        if self.share:
            job.threads = self.share.threads
        return self.share is not None


class Pool:
    """Claims jobs through a slot, and runs each in a thread of its own."""

    def __init__(self, slot: Slot, machine: Machine) -> None:
        self._slot = slot
        self._capacity = Capacity(machine)
        self._fork_server = ForkServer()
        self._threads: list[threading.Thread] = []
        self._claiming = threading.Lock()
        self._is_held_up = False
        self._changed = threading.Condition()
        self._ended_count = 0

    def claim(self) -> Admitted | None:
        """Claim the job that is due, if there is one and it has room."""
        database, machine = self._slot.database, self._capacity.machine
        self._is_held_up = not self._capacity.has_room()
        if self._is_held_up or not (code_ids := self._slot.runnable_code()):
            return None
        backlog = None
        if machine.most_jobs > 1:
            with database.read() as session:
                backlog = Backlog.read(session, bool(machine.gpus), machine.most_jobs)
        admission = None
        try:
            with database.write() as session:
                admission = _Admission(session, self._capacity, backlog)
                claim = self._slot.claim(session, code_ids, admission.admit)
        except BaseException:
            if admission and admission.share:
                self._capacity.give_back(admission.share)
            raise
        if not claim or not admission.share:
            self._is_held_up = admission.was_asked
            return None
        fork_server = self._fork_server if can_fork(machine) else None
        return Admitted(claim, Placement(admission.share, admission.earlier_threads, fork_server))

    def release(self, share: Share) -> None:
        """Free the share of a job that has ended."""
        self._capacity.give_back(share)
        with self._changed:
            self._ended_count += 1
            self._changed.notify_all()

    def _run(self, admitted: Admitted) -> None:
        try:
            with surviving(log, "run a job"):
                self._slot.run(admitted.claim, admitted.placement)
        finally:
            self.release(admitted.placement.share)

    def _wait_for_an_end(self, ended_count: int, timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._ended_count > ended_count or self._slot.shutdown.is_set(), timeout_s
            )

    def work(self) -> None:
        """Start jobs until there is room to spare and none is left. An error is logged, and the next poll carries on.

        While the machine is full this waits, so that wake-up messages go to other workers.
        """
        with self._claiming, surviving(log, "run the next job"):
            while not self._slot.shutdown.is_set():
                ended_count = self._ended_count
                if admitted := self.claim():
                    thread = threading.Thread(name="job", target=self._run, args=[admitted])
                    thread.start()
                    self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
                elif self._is_held_up:
                    self._wait_for_an_end(ended_count, _RETRY_S)
                else:
                    return

    def notice_shutdown(self) -> None:
        """End any wait, once the worker's shutdown has been set."""
        with self._changed:
            self._changed.notify_all()

    def poll(self, interval_s: float) -> None:
        """Look for work whenever a job ends, and now and then. At shutdown, wait for the jobs to stop."""
        with closing(self._fork_server):
            while not self._slot.shutdown.is_set():
                ended_count = self._ended_count
                self.work()
                self._wait_for_an_end(ended_count, interval_s)
            with self._claiming:
                for thread in self._threads:
                    thread.join()
