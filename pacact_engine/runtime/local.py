"""Running a whole experiment in one folder, with no server."""

import hashlib
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pacact_engine.analysis.figures import catalog
from pacact_engine.analysis.figures.export import MEDIA_TYPES, export_all
from pacact_engine.analysis.outputs import JOBS, Curve, Outputs, curves_of
from pacact_engine.analysis.timed_curves import logged_rows
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import read_json, reading, write_json
from pacact_engine.core.layout import JOB, METRICS, PLAN, RESULT, SPEC, SUMMARY
from pacact_engine.interop.importing.archives import unpack
from pacact_engine.interop.importing.finding import find, import_job
from pacact_engine.planning.plan import StageJob
from pacact_engine.planning.planner import Servers, make_plan
from pacact_engine.planning.stored import Stored, settle
from pacact_engine.runtime.context import Context, Event
from pacact_engine.runtime.runner import run_job
from pacact_engine.runtime.store import LocalStore, damage_in, has_finished, set_aside
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.servers import Server, api_key_for

FIGURES, CACHE = "figures", "cache"


class LocalRun:
    def __init__(
        self, spec: Spec, folder: Path, reuse: Sequence[Path] = (), servers: dict[str, Server] | None = None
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

    def _finished(self, job_id: str) -> Path | None:
        folders = (source / JOBS / job_id for source in self._sources)
        return next((folder for folder in folders if has_finished(folder)), None)

    def _stored_job(self, job_id: str) -> Stored | None:
        folder = self._finished(job_id)
        if folder is None:
            return None
        with reading(folder / JOB) as path:
            return Stored(StageJob.model_validate(read_json(path)), folder)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder. One that is in use, or holds anything but this spec's run, is refused."""
        if (self.folder / SPEC).exists():
            if settle(resolve(read_json(self.folder / SPEC)), self._stored_job) != self.spec:
                raise PacactError(
                    f"{self.folder} holds the run of another spec (see its {SPEC}). Choose another folder; "
                    f"with --reuse {self.folder} the stages in common are not run again."
                )
        elif taken := [
            name for name in (SUMMARY, PLAN, FIGURES, JOBS, CACHE) if (self.folder / name).exists()
        ]:
            raise PacactError(
                f"{self.folder} already has a {taken[0]} that is not from a run. Choose another folder."
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / ".lock", blocking=False):
                write_json(self.folder / SPEC, self.spec.dump())
                write_json(self.folder / PLAN, self.plan.model_dump(mode="json"))
                yield
        except Timeout:
            raise PacactError(f"Another run is using {self.folder}.") from None

    def run(self, job_id: str, emit: Callable[[Event], None], stop_requested: Callable[[], bool]) -> bool:
        """Finish one job, after its input. Returns whether any work was left to do."""
        if self._store.provide(job_id, lambda message: emit({"type": "log", "message": message})):
            return False
        job, folder = self.plan.jobs[job_id], self._folders[job_id]
        folder.mkdir(parents=True, exist_ok=True)
        source = [self._folders[one.id] for one in self.plan.chain(job.input)]
        api_key = api_key_for(self.plan.chain(job_id)[0].arguments, self._servers)
        run_job(job, Context(folder, source, self.folder / CACHE, emit, stop_requested, api_key=api_key))
        return True

    def _curves(self, job_id: str) -> dict[str, Curve]:
        return curves_of(logged_rows(self._folders[job_id] / METRICS))

    def outputs(self) -> Outputs:
        files = {job_id: folder / RESULT for job_id, folder in self._folders.items()}
        results = {job_id: read_json(file) for job_id, file in files.items() if file.exists()}
        return Outputs(self.spec.dump(), self.plan, results, self._folders, self._curves)

    def report(self) -> Outputs:
        """Write the summary and the figures of whatever has finished."""
        outputs = self.outputs()
        write_json(self.folder / SUMMARY, outputs.summary())
        (self.folder / FIGURES).mkdir(exist_ok=True)
        figures = {name: catalog.describe(outputs, name) for name in catalog.NAMES}
        conditions = list(dict.fromkeys(row["condition"] for row in outputs.rows))
        for seed, condition in list(dict.fromkeys((row["seed"], row["condition"]) for row in outputs.rows))[
            1:
        ]:
            suffix = f"-seed{seed}" + (
                f"-condition{conditions.index(condition)}" if len(conditions) > 1 else ""
            )
            figures |= {
                name + suffix: catalog.describe(outputs, name, seed, condition)
                for name in catalog.OF_ONE_SEED
            }
        for name, figure in figures.items():
            for extension, content in export_all(figure, MEDIA_TYPES if figure.panels else ()).items():
                (self.folder / FIGURES / f"{name}.{extension}").write_bytes(content)
        if len(outputs.results) == len(self.plan.jobs):
            shutil.rmtree(self.folder / CACHE, ignore_errors=True)
        return outputs


def import_into(store: Path, source: Path, renaming: dict[str, str] | None = None) -> StageJob:
    """Import a dataset or checkpoint, from a folder or zip, into a folder that `pacact run --reuse` reads."""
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
            made.rename(folder)
    return job
