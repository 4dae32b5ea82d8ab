"""Running the jobs of a `pacact run`, as many at a time as the machine has room for."""

import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from pacact_engine.core.errors import PacactError
from pacact_engine.core.hardware import thread_count
from pacact_engine.planning.memory import expected_bytes
from pacact_engine.runtime.capacity import Capacity, Machine, Share
from pacact_engine.runtime.context import Event
from pacact_engine.runtime.local import LocalRun
from pacact_engine.runtime.processes.attempt import API_KEY_VARIABLE, Order, outcome_of
from pacact_engine.runtime.processes.forking import ForkServer, Process, can_fork, python_command
from pacact_engine.runtime.runner import run_job

_JOB_MODULE = "pacact_engine.runtime.processes.local_job"
_POLL_S = 0.2


@dataclass
class _Running:
    lock: BinaryIO
    share: Share
    process: Process | None = None
    """None for a job that runs in this process."""


def _death(status: int) -> Event:
    if status == -signal.SIGKILL:
        error = "Its process was killed, perhaps for lack of memory. Run it again, with fewer --jobs."
    else:
        error = f"Its process ended with status {status}."
    return {"type": "outcome", "kind": "failed", "error": error}


class Scheduler:
    """Starts each job once its input has finished. A failed job holds up only the jobs that need it.

    `watch` is called with a job's id and each of its events. There are three more than a stage has: `started`,
    `waiting` while another shard runs the job, and `outcome`, whose kind is `stored` if nothing was left to do.
    """

    def __init__(
        self,
        run: LocalRun,
        machine: Machine,
        watch: Callable[[str, Event], None],
        stop_requested: Callable[[], bool],
    ) -> None:
        self._run = run
        self._capacity = Capacity(machine)
        self._watch = watch
        self._stop_requested = stop_requested
        self._threads = run.allot_threads(machine)
        self._fork_server = ForkServer()
        self._events: queue.SimpleQueue[tuple[str, Event]] = queue.SimpleQueue()
        self._unstarted = list(run.job_ids)
        self._running: dict[str, _Running] = {}
        self._awaited: set[str] = set()
        self._looked_up: set[str] = set()
        self.finished: set[str] = set()
        self.errors: dict[str, str] = {}
        self.was_stopped = False

    def _spawn(self, order: Order, variables: dict[str, str]) -> Process:
        if can_fork(self._capacity.machine):
            return self._fork_server.start(f"{_JOB_MODULE}:main", order, variables)
        return subprocess.Popen(
            [*python_command(_JOB_MODULE), json.dumps(order)],
            stdin=subprocess.PIPE,
            pass_fds=[order["events_fd"]],
            env=os.environ | variables,
        )

    def _follow(self, job_id: str, process: Process, events_fd: int) -> Event:
        """Queue a process's events, and return its outcome once it is gone and its memory is free."""
        with process, os.fdopen(events_fd, "rb") as pipe:
            for line in pipe:
                if not line.endswith(b"\n"):
                    break  # Cut off by a kill.
                event = json.loads(line)
                if event["type"] == "outcome":
                    return event
                self._events.put((job_id, event))
            status = process.wait()
        return {"type": "outcome", "kind": "stopped"} if self._stop_requested() else _death(status)

    def _relay(self, job_id: str, process: Process, events_fd: int) -> None:
        try:
            outcome = self._follow(job_id, process, events_fd)
        except Exception as error:
            outcome = {"type": "outcome", "kind": "failed", "error": f"Its events cannot be read: {error!r}"}
        self._events.put((job_id, outcome))

    def _start(self, job_id: str, running: _Running) -> None:
        job = self._run.plan.jobs[job_id]
        emit = partial(self._watch, job_id)
        emit({"type": "started", "gpu": running.share.gpu})
        self._run.begin(job_id, running.share.threads, emit)
        context = self._run.context(job_id, emit, self._stop_requested)
        if self._capacity.machine.most_jobs == 1 and running.share.threads == thread_count():
            # Nothing could run beside it, and in this process a debugger or a profiler reaches it.
            self._end(job_id, outcome_of(partial(run_job, job, context)))
            return
        read_fd, write_fd = os.pipe()
        order = Order(
            job=job.model_dump(mode="json"),
            folder=str(context.folder),
            inputs=[str(folder) for folder in context.inputs],
            cache=str(context.cache),
            checkpoint_interval_s=context.checkpoint_interval_s,
            events_fd=write_fd,
        )
        with os.fdopen(write_fd, "wb"):
            running.process = self._spawn(
                order, running.share.variables | {API_KEY_VARIABLE: context.api_key}
            )
        threading.Thread(target=self._relay, args=[job_id, running.process, read_fd], daemon=True).start()

    def _end(self, job_id: str, outcome: Event) -> None:
        if outcome["kind"] == "failed":
            self.errors[job_id] = outcome["error"]
        elif outcome["kind"] == "stopped":
            self.was_stopped = True
        else:
            self.finished.add(job_id)
        if running := self._running.pop(job_id, None):
            with running.lock:
                self._run.end(job_id, outcome.get("error"))
            self._capacity.give_back(running.share)
        self._watch(job_id, outcome)

    def _outcome_without_running(self, job_id: str) -> Event | None:
        """Look for the job's finished output. Return None if the job has to run."""
        # Looking may hash gigabytes, and a job that waits for room is asked about again and again.
        if job_id in self._looked_up and not self._run.has_finished(job_id):
            return None
        self._looked_up.add(job_id)
        try:
            is_stored = self._run.provide(job_id, partial(self._watch, job_id))
        except PacactError as error:
            return {"type": "outcome", "kind": "failed", "error": str(error)}
        return {"type": "outcome", "kind": "stored"} if is_stored else None

    def _try_to_start(self, job_id: str) -> bool:
        """Start a job whose input is ready, unless another shard has it. Return False if there is no room."""
        lock = self._run.locks.try_take(job_id)
        if lock is None:
            if job_id not in self._awaited:
                self._awaited.add(job_id)
                self._watch(job_id, {"type": "waiting"})
            return True
        if outcome := self._outcome_without_running(job_id):
            lock.close()
            self._unstarted.remove(job_id)
            self._end(job_id, outcome)
            return True
        # Only a job whose stored output has proved unusable has no allotment.
        threads = self._run.earlier_threads(job_id) or self._threads.get(job_id, self._capacity.machine.cores)
        share = self._capacity.take(threads, expected_bytes(self._run.plan, self._run.plan.jobs[job_id]))
        if share is None:
            lock.close()
            return False
        self._unstarted.remove(job_id)
        self._running[job_id] = _Running(lock, share)
        self._start(job_id, self._running[job_id])
        return True

    def _ready(self) -> list[str]:
        jobs = self._run.plan.jobs
        return [
            key for key in self._unstarted if all(source in self.finished for source in jobs[key].sources)
        ]

    def _is_stopping(self) -> bool:
        return self.was_stopped or self._stop_requested()

    def _start_next(self) -> bool:
        """Start the first job that is ready and ours to run, and return whether there was one.

        No later job passes one that waits for room, or a job that needs the whole machine would never start.
        """
        for job_id in self._ready():
            if not self._capacity.has_room() or not self._try_to_start(job_id):
                return False
            if job_id not in self._unstarted:
                return True
        return False

    def _pass_on_events(self) -> None:
        """Pass on the jobs' events for a moment, or until one of the jobs ends."""
        until = time.monotonic() + _POLL_S
        with suppress(queue.Empty):
            while (left_s := until - time.monotonic()) > 0:
                job_id, event = self._events.get(timeout=left_s)
                if event["type"] == "outcome":
                    self._end(job_id, event)
                    return
                self._watch(job_id, event)

    def _stop_jobs(self) -> None:
        for running in self._running.values():
            if running.process and running.process.stdin:
                # Its process may have ended this very moment.
                with suppress(OSError, ValueError):
                    os.write(running.process.stdin.fileno(), b".")
        while self._running:
            self._pass_on_events()

    def run(self) -> None:
        """Run until no job is left that can, or until the running ones have saved and stopped on request."""
        with closing(self._fork_server):
            while (self._running or self._ready()) and not self._is_stopping():
                if not self._start_next():
                    self._pass_on_events()
            self._stop_jobs()
        self.was_stopped = self.was_stopped or bool(self._ready())
