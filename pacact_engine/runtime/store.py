"""Finding whole output for `pacact run`, in its own folder or in those that it may reuse."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import reading
from pacact_engine.core.layout import MANIFEST
from pacact_engine.interop.importing.progress import has_finished
from pacact_engine.planning.plan import Plan
from pacact_engine.runtime import manifest
from pacact_engine.runtime.inspection import inspect_output
from pacact_engine.runtime.manifest import Damage

DAMAGED = "damaged"
"""The folder, beside `jobs`, that keeps what was left of output that had to be made again."""


def damage_in(folder: Path, stage: str) -> Damage:
    """Read every file of a finished job, and return what is wrong with them."""
    if not (folder / MANIFEST).exists():
        return inspect_output(folder, stage)
    try:
        with reading(folder / MANIFEST):
            made = manifest.read_manifest(folder)
    except PacactError:
        return {MANIFEST: "cannot be read"}
    return manifest.compare(folder, made, reread=made)[1]


def set_aside(folder: Path) -> None:
    """Move a job's folder out of `jobs`. Some of its files may be whole, and not come out the same again."""
    shelf = folder.parents[1] / DAMAGED
    shelf.mkdir(exist_ok=True)
    folder.replace(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=shelf))


def _checkpoint_hashes(folder: Path) -> dict[str, str]:
    return manifest.checkpoint_hashes(manifest.take_manifest(folder))


class LocalStore:
    """The jobs of one run's folder, and of the folders given to `--reuse`."""

    def __init__(self, plan: Plan, folder: Path, others: Sequence[Path], reuse: bool) -> None:
        self._plan = plan
        self._jobs = folder / JOBS
        self._others = [other / JOBS for other in others if other.resolve() != folder.resolve()]
        self._reuse = reuse

    def provide(self, job_id: str, log: Callable[[str], None]) -> bool:
        """Put the job's finished output in its folder and return True, or return False if it has to run."""
        own = self._jobs / job_id
        is_stored = job_id in self._plan.stored
        sources = [own]
        if self._reuse or is_stored:
            sources += [jobs / job_id for jobs in self._others]
        damaged: dict[Path, Damage] = {}
        for source in filter(has_finished, sources):
            if damage := damage_in(source, self._plan.jobs[job_id].stage):
                damaged[source] = damage
            elif source == own or self._tests_our_checkpoint(source):
                self._take(source)
                return True
        if is_stored:
            self._take_despite_damage(job_id, damaged)
            return True
        for source, damage in damaged.items():
            log(f"{source} is damaged, so it is made again: {manifest.describe(damage)}")
        self._make_room(job_id)
        return False

    def _tests_our_checkpoint(self, source: Path) -> bool:
        """Another run's test counts only if that run has the very weights that this one has."""
        job = self._plan.jobs[source.name]
        if job.stage != "evaluate" or not job.input:
            return True
        return _checkpoint_hashes(source.parent / job.input) == _checkpoint_hashes(self._jobs / job.input)

    def _take_despite_damage(self, job_id: str, damaged: dict[Path, Damage]) -> None:
        """A stored job cannot be made again here. That does no harm if nothing reads what is damaged."""
        readers = [key for key, job in self._plan.jobs.items() if job_id in job.sources]
        source, damage = next(iter(damaged.items()))
        if set(readers) - set(self._plan.stored) and manifest.reaches_next_stage(damage):
            raise PacactError(
                f"{source} is damaged: {manifest.describe(damage)}. Run or import it again in its own folder."
            )
        self._take(source)

    def _make_room(self, job_id: str) -> None:
        """Set aside the job's finished folder, and the tests of the weights that were in it."""
        tests = [
            key for key, job in self._plan.jobs.items() if (job.input, job.stage) == (job_id, "evaluate")
        ]
        for folder in (self._jobs / key for key in (*tests, job_id)):
            if has_finished(folder):
                set_aside(folder)

    def _take(self, source: Path) -> None:
        own = self._jobs / source.name
        if source == own:
            return
        self._make_room(source.name)
        partial = own.with_name(f".{own.name}")
        shutil.copytree(source, partial, dirs_exist_ok=True)
        shutil.rmtree(own, ignore_errors=True)
        partial.rename(own)
