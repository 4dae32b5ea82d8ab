"""Running a whole experiment in one folder, with no server."""

import hashlib
import math
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pacact_engine.analysis.outputs import JOBS, Curve, Outputs, curves_of
from pacact_engine.analysis.timed_curves import logged_rows
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import read_json, reading, write_json
from pacact_engine.core.layout import CACHE, JOB, METRICS, PLAN, RESULT, RUN, SPEC, SUMMARY, UNFINISHED
from pacact_engine.interop.importing.archives import unpack
from pacact_engine.interop.importing.finding import find, import_job
from pacact_engine.interop.importing.progress import (
    Identity,
    Unfinished,
    has_finished,
    read_identity,
    read_unfinished,
)
from pacact_engine.planning.plan import StageJob
from pacact_engine.planning.planner import Servers, make_plan
from pacact_engine.planning.shards import WHOLE, Shard
from pacact_engine.planning.stored import Stored, settle
from pacact_engine.runtime.allotment import allot_threads
from pacact_engine.runtime.capacity import Machine, fewer_threads
from pacact_engine.runtime.context import Context, Event
from pacact_engine.runtime.figure_files import write_figures
from pacact_engine.runtime.locks import Locks
from pacact_engine.runtime.runner import run_job
from pacact_engine.runtime.store import LocalStore, damage_in, set_aside
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.servers import Server, api_key_for

FIGURES = "figures"
CELLS = "cells"
"""Where `--cell` imports to, in the run's folder."""
_PRESENCE = "presence"
"""The lock that a whole run holds alone, and that shards hold together."""
_ENTERING_OR_LEAVING = "door"
"""The lock around writing the files at the top of the folder."""


class LocalRun:
    """An experiment, or one shard of it, and the folder that holds its jobs."""

    def __init__(
        self,
        spec: Spec,
        folder: Path,
        reuse: Sequence[Path] = (),
        servers: dict[str, Server] | None = None,
        shard: Shard = WHOLE,
    ) -> None:
        """`reuse` lists other runs' folders, in which to look for finished jobs."""
        self.folder = folder
        self._sources = [folder, *reuse]
        self.spec = settle(spec, self._stored_job)
        occasion = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
        self._servers = servers or {}
        self.plan = make_plan(self.spec, self._stored_job, servers=Servers(self._servers, occasion))
        self._folders = {job_id: folder / JOBS / job_id for job_id in self.plan.jobs}
        self._store = LocalStore(self.plan, folder, reuse, spec.reuse)
        self.shard = shard
        self.job_ids = shard.job_ids(self.plan)
        self.locks = Locks(folder)
        self.has_drawn = False
        self._presence: BinaryIO | None = None

    def _finished(self, job_id: str) -> Path | None:
        folders = (source / JOBS / job_id for source in self._sources)
        return next((folder for folder in folders if has_finished(folder)), None)

    def _stored_job(self, job_id: str) -> Stored | None:
        folder = self._finished(job_id)
        if folder is None:
            return None
        with reading(folder / JOB) as path:
            return Stored(StageJob.model_validate(read_json(path)), folder)

    def _refuse_other_content(self) -> None:
        # Listed first, since a shard that starts at the same moment writes the spec before any of these.
        taken = [name for name in (SUMMARY, PLAN, RUN, FIGURES, JOBS, CACHE) if (self.folder / name).exists()]
        if (self.folder / SPEC).exists():
            if settle(resolve(read_json(self.folder / SPEC)), self._stored_job) != self.spec:
                raise PacactError(
                    f"{self.folder} holds the run of another spec (see its {SPEC}). Choose another folder; "
                    f"with --reuse {self.folder} the stages in common are not run again."
                )
        elif taken:
            raise PacactError(
                f"{self.folder} already has a {taken[0]} that is not from a run. Choose another folder."
            )

    def _write_description(self) -> None:
        write_json(self.folder / SPEC, self.spec.dump())
        write_json(self.folder / PLAN, self.plan.model_dump(mode="json"))
        identity = read_identity(self.folder) or Identity(id=secrets.token_hex(16), is_sharded=False)
        is_sharded = identity.is_sharded or self.shard != WHOLE
        write_json(self.folder / RUN, Identity(id=identity.id, is_sharded=is_sharded).model_dump())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder, which only other shards may share. One with anything but this spec's run is refused."""
        self._refuse_other_content()
        with self.locks.waiting_for(_ENTERING_OR_LEAVING):
            self._refuse_other_content()
            presence = self.locks.try_take(_PRESENCE, shared=self.shard != WHOLE)
            if presence is None:
                raise PacactError(f"Another run is using {self.folder}.")
            self._presence = presence
            self._write_description()
        with presence:
            yield

    def allot_threads(self, machine: Machine) -> dict[str, int]:
        """Return the threads of each job that this folder has to make, whether or not it has done so yet."""
        provided = set(self.plan.stored)
        if self.spec.reuse:
            others = [source / JOBS for source in self._sources if source.resolve() != self.folder.resolve()]
            provided |= {key for key in self.plan.jobs if any(has_finished(jobs / key) for jobs in others)}
        return allot_threads(self.plan, self.shard, machine, provided)

    def has_finished(self, job_id: str) -> bool:
        """Return whether the job has finished in this folder."""
        return has_finished(self._folders[job_id])

    def provide(self, job_id: str, emit: Callable[[Event], None]) -> bool:
        """Put the job's finished output in its folder and return True, or return False if it has to run."""
        return self._store.provide(job_id, lambda message: emit({"type": "log", "message": message}))

    def earlier_threads(self, job_id: str) -> int | None:
        """Return the threads with which the job's unfinished work was begun, if there is any."""
        unfinished = read_unfinished(self._folders[job_id])
        return unfinished.threads if unfinished else None

    def begin(self, job_id: str, threads: int, emit: Callable[[Event], None]) -> None:
        """Note that the job is under way, and with how many threads."""
        earlier = self.earlier_threads(job_id)
        if earlier and earlier != threads:
            emit({"type": "log", "message": fewer_threads(earlier, threads)})
        write_json(self._folders[job_id] / UNFINISHED, Unfinished(threads=threads).model_dump())

    def end(self, job_id: str, error: str | None) -> None:
        """Note how a job that was begun has ended. An upload shows the error."""
        folder = self._folders[job_id]
        if self.has_finished(job_id):
            (folder / UNFINISHED).unlink(missing_ok=True)
        elif error and (unfinished := read_unfinished(folder)):
            # The disk may be full, which the error itself then says.
            with suppress(OSError):
                write_json(folder / UNFINISHED, unfinished.model_dump() | {"error": error})

    def context(
        self, job_id: str, emit: Callable[[Event], None], stop_requested: Callable[[], bool]
    ) -> Context:
        """Return the context in which the job runs."""
        inputs = [self._folders[job.id] for job in self.plan.needs(job_id)]
        api_key = api_key_for(self.plan.chain(job_id)[0].arguments, self._servers)
        return Context(
            self._folders[job_id], inputs, self.folder / CACHE, emit, stop_requested, api_key=api_key
        )

    def run(self, job_id: str, emit: Callable[[Event], None], stop_requested: Callable[[], bool]) -> bool:
        """Finish one job in this process, after its input. Returns whether any work was left to do."""
        if self.provide(job_id, emit):
            return False
        run_job(self.plan.jobs[job_id], self.context(job_id, emit, stop_requested))
        return True

    def _curves(self, job_id: str) -> dict[str, Curve]:
        return curves_of(logged_rows(self._folders[job_id] / METRICS))

    def outputs(self) -> Outputs:
        files = {job_id: folder / RESULT for job_id, folder in self._folders.items()}
        results = {job_id: read_json(file) for job_id, file in files.items() if file.exists()}
        return Outputs(self.spec.dump(), self.plan, results, self._folders, self._curves)

    def _is_last_to_leave(self) -> bool:
        """Give up this shard's place in the folder, and return whether no other shard holds one."""
        if self.shard == WHOLE:
            return True
        if self._presence:
            self._presence.close()
        presence = self.locks.try_take(_PRESENCE)
        if presence:
            presence.close()
        return presence is not None

    def report(self, processes: int = 1) -> Outputs:
        """Write the summary of whatever has finished, and its figures, which up to `processes` draw.

        Of the shards that share the folder, only the last to end draws figures.
        """
        with self.locks.waiting_for(_ENTERING_OR_LEAVING):
            outputs = self.outputs()
            write_json(self.folder / SUMMARY, outputs.summary())
            self.has_drawn = self._is_last_to_leave()
            if self.has_drawn and set(self.job_ids) <= set(outputs.results):
                shutil.rmtree(self.folder / CACHE, ignore_errors=True)
        if self.has_drawn:
            with self.locks.waiting_for(FIGURES):
                write_figures(outputs, self.folder / FIGURES, processes)
        return outputs


def import_into(store: Path, source: Path, renaming: dict[str, str] | None = None) -> StageJob:
    """Import a dataset, checkpoint or cell, from a folder or zip, into a folder that `pacact run --reuse` reads."""
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".import-", dir=store) as name:
        unpacked, made = Path(name, "unpacked"), Path(name, "made")
        if source.is_file():
            unpacked.mkdir()
            unpack(source, unpacked, math.inf)
        found = find(unpacked if source.is_file() else source.resolve(), renaming)
        if found.kind == "run":
            raise PacactError(
                "A run's folder needs no import here: give it to --reuse. To share it, leave out --out."
            )
        job = import_job(found, source.resolve().name.removesuffix(".zip"), renaming)
        folder = store / JOBS / job.id
        if folder.exists() and damage_in(folder, job.stage):
            set_aside(folder)
        if not folder.exists():
            run_job(job, Context(made, [found.root], made, lambda _: None, lambda: False))
            folder.parent.mkdir(exist_ok=True)
            # Shards that share a folder import the same cell at once.
            with Locks(store).waiting_for(job.id):
                if not folder.exists():
                    made.rename(folder)
    return job
