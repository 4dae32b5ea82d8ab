"""Running one claimed job: its process, its lease, and its events into the database."""

import json
import logging
import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from typing import IO

from sqlalchemy.exc import DataError, DBAPIError

from pacact_backend.db.database import Database
from pacact_backend.db.models import ACTIVE
from pacact_backend.jobs import attempts, files, lifecycle, metrics
from pacact_backend.jobs.lifecycle import Claim, Outcome
from pacact_backend.settings import Settings
from pacact_backend.store.errors import StoreError
from pacact_backend.team.registry import api_key_of_job
from pacact_engine.planning.plan import IMPORTS
from pacact_engine.runtime.context import Event
from pacact_engine.runtime.processes.forking import Process
from pacact_worker import guard
from pacact_worker.job_process import WorkerOrder
from pacact_worker.launching import Placement, launch
from pacact_worker.workspace import Workspace, open_workspace

BEAT_S = 1.0
"""How often a job's lease is renewed and its events are stored. Each time takes the writers' lock."""
_STOP_GRACE_S = 60.0
"""A job that takes longer to save and stop is killed. It resumes from its previous checkpoint."""

log = logging.getLogger(__name__)


def _is_outage(error: Exception) -> bool:
    """Tell a database that is away, which is worth waiting for, from data that it will never accept."""
    return isinstance(error, DBAPIError) and not isinstance(error, DataError)


class Supervisor:
    """Runs one attempt of one job in a process of its own."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        claim: Claim,
        shutdown: threading.Event,
        placement: Placement | None = None,
    ) -> None:
        self._placement = placement
        self._settings = settings
        self._database = database
        self._claim = claim
        self._shutdown = shutdown
        self._unstored: list[Event] = []
        self._outcome: Outcome | None = None
        self._ended = threading.Event()
        self._heard_at = time.monotonic()
        self._asked_to_stop_at: float | None = None

    def _start(self, workspace: Workspace, events_fd: int) -> Process:
        home, claim = self._settings.home, self._claim
        order = WorkerOrder(
            job=claim.description,
            folder=str(workspace.folder),
            inputs=list(map(str, workspace.inputs)),
            transfers=workspace.write_transfers(),
            cache=str(home / "cache"),
            checkpoint_interval_s=self._settings.checkpoint_interval_s,
            events_fd=events_fd,
            silence_s=self._settings.lease_s * 2 / 3,
            earlier_threads=self._placement.earlier_threads if self._placement else None,
        )
        with self._database.read() as session:
            api_key = api_key_of_job(session, claim.job_id)
        workspace.log.parent.mkdir(parents=True, exist_ok=True)
        with workspace.log.open("ab") as log_file:
            return launch(order, api_key, log_file, self._placement)

    def _read(self, pipe: IO[bytes]) -> None:
        try:
            for line in pipe:
                if not line.endswith(b"\n"):
                    break  # Cut off by a kill.
                event = json.loads(line)
                self._heard_at = time.monotonic()
                if event["type"] == "outcome":
                    self._outcome = Outcome(event["kind"], event.get("result"), event.get("error"))
                    break
                self._unstored.append(event)
        except Exception as error:
            self._outcome = self._worker_failed(error)
        finally:
            self._ended.set()

    def _worker_failed(self, error: Exception) -> Outcome:
        """Fail the job for an error on the worker's side, which would only come again if the job were retried."""
        log.exception("Could not handle job %s", self._claim.job_id)
        return Outcome("failed", error=f"The worker could not handle this job: {error!r}"[:2000])

    def _store(self, outcome: Outcome | None = None) -> bool | None:
        """Renew the lease and store new events. Returns whether to stop, or None if the claim is gone."""
        events = self._unstored[:]
        with self._database.write() as session:
            job = lifecycle.renew(session, self._claim, self._settings.lease_s)
            if job is None:
                return None
            rows: list[Event] = []
            for event in events:
                if event["type"] == "history":
                    metrics.clear(session, job.id)
                    rows = list(event["rows"])
                elif event["type"] == "metrics":
                    rows.append(event)
                elif event["type"] == "progress":
                    job.done, job.total, job.spent_s = event["done"], event["total"], event["seconds"]
            metrics.append(session, job.id, rows)
            if outcome:
                metrics.compact(session, job.id)
                if outcome.kind == "succeeded":
                    attempts.store_output(self._database, session, job)
                lifecycle.finish(session, job, outcome)
        if job.stage in IMPORTS and job.state not in ACTIVE:
            self._database.store.remove(self._database.store.upload_folder(job.id))
        del self._unstored[: len(events)]
        return job.stop_requested

    def _watch(self, process: Process) -> None:
        """Returns when the job has ended, or has to be killed."""
        assert process.stdin
        while not self._ended.wait(min(BEAT_S, self._settings.lease_s / 6)):
            time_now = time.monotonic()
            if time_now - self._heard_at > self._settings.stall_timeout_s:
                self._outcome = Outcome(
                    "failed", error=f"The job made no progress for {self._settings.stall_timeout_s:g} s."
                )
                return
            if self._asked_to_stop_at and time_now - self._asked_to_stop_at > _STOP_GRACE_S:
                return
            try:
                stop = self._store()
            except DBAPIError as error:
                if not _is_outage(error):
                    raise
                # No word to the guard: if the outage lasts, it kills the job before the lease ends.
                log.warning("Could not renew the lease of job %s: %s", self._claim.job_id, error.orig)
                continue
            if stop is None or process.poll() is not None:
                return
            ask = (stop or self._shutdown.is_set()) and not self._asked_to_stop_at
            if ask:
                self._asked_to_stop_at = time_now
            with suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), guard.STOP if ask else guard.CARRY_ON)

    def _execute(self, workspace: Workspace) -> Outcome:
        try:
            problem = attempts.prepare(self._database, self._claim)
        except DBAPIError as error:
            return Outcome("lost", error=f"The database did not answer: {error.orig}")
        except StoreError as error:
            return Outcome("lost", error=str(error))
        if problem:
            return Outcome("failed", error=problem)
        read_fd, write_fd = os.pipe()
        with os.fdopen(read_fd, "rb") as events:
            try:
                process = self._start(workspace, write_fd)
            except OSError as error:
                return Outcome("failed", error=f"The job could not be started: {error}")
            except DBAPIError:
                return Outcome("stopped")  # The database went away before the job began. That costs no retry.
            finally:
                os.close(write_fd)
            return self._follow(process, events)

    def _follow(self, process: Process, events: IO[bytes]) -> Outcome:
        with process:
            reader = threading.Thread(target=self._read, args=[events], name="job-events", daemon=True)
            reader.start()
            try:
                self._watch(process)
                if self._ended.is_set() and not self._outcome:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(1)
            finally:
                # A fork that does not lead its group yet finds its input closed, and kills the group itself.
                assert process.stdin
                process.stdin.close()
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                reader.join()
        if self._outcome or self._asked_to_stop_at or self._shutdown.is_set():
            return self._outcome or Outcome("stopped")
        if process.returncode in (-signal.SIGKILL, guard.SIGNAL_BASE + signal.SIGKILL):
            return Outcome("lost", error="The job's process was killed, perhaps for lack of memory.")
        return Outcome(
            "lost", error=f"The job's process ended with status {process.returncode}; see its log."
        )

    def _store_end(self, outcome: Outcome) -> None:
        """If the database stays away, the lease runs out and the job is queued again."""
        give_up_at = time.monotonic() + self._settings.lease_s
        while time.monotonic() < give_up_at:
            try:
                self._store(outcome)
                return
            except DBAPIError as error:
                if not _is_outage(error):
                    raise
                log.warning("Could not store the end of job %s: %s", self._claim.job_id, error.orig)
                time.sleep(1)

    def run(self) -> Outcome:
        """Run the job, store how it ended, and return that."""
        try:
            with open_workspace(self._database, self._claim) as workspace:
                outcome = workspace.conclude(self._execute(workspace))
                if outcome.kind in ("failed", "lost") and files.disk_is_full(self._settings.home):
                    outcome = Outcome(
                        "lost", error="The disk is full. Free some space, for instance with `pacact clean`."
                    )
                self._store_end(outcome)
        except Exception as error:
            outcome = self._worker_failed(error)
            self._unstored.clear()
            self._store_end(outcome)
        return outcome
