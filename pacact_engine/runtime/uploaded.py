"""Finding damage in the files of a run that was made elsewhere and uploaded."""

from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import named_from, reading
from pacact_engine.core.layout import DATASET, MANIFEST, RESULT
from pacact_engine.data.bounded import read_checked_json
from pacact_engine.interop.importing.finding import Found
from pacact_engine.interop.importing.runs import UploadedRun, read_run
from pacact_engine.runtime import manifest
from pacact_engine.runtime.inspection import inspect_output


def _damage(folder: Path, stage: str) -> manifest.Damage:
    damage = inspect_output(folder, stage)
    if (folder / MANIFEST).exists():
        with reading(folder / MANIFEST) as path:
            made = manifest.manifest_from_json(read_checked_json(path))
        # A result's figures are worked out again, and a name that leads elsewhere is not the job's to list.
        own = {
            name: record
            for name, record in made.items()
            if name != RESULT and (folder / name).resolve().is_relative_to(folder.resolve())
        }
        damage |= manifest.compare(folder, own, reread=own)[1]
    if (folder / DATASET).exists():
        return damage
    # An experiment's archive leaves its datasets out.
    return {name: problem for name, problem in damage.items() if Path(name).parts[0] != DATASET}


def read_whole_run(found: Found) -> UploadedRun:
    """Read an uploaded run, and refuse it unless each job's files are as the job left them."""
    run = read_run(found)
    with named_from(found.root):
        for job_id, folder in run.folders.items():
            if damage := _damage(folder, run.plan.jobs[job_id].stage):
                raise PacactError(f"{folder} is damaged: {manifest.describe(damage)}")
    return run
