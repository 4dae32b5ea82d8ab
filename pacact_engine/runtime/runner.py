"""Running one stage job in its folder."""

import gc
import os
import re
import shutil
from importlib import import_module
from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import write_json
from pacact_engine.core.hardware import thread_count
from pacact_engine.core.layout import JOB, RESULT, RESUME, SCRATCH
from pacact_engine.core.provenance import software
from pacact_engine.isolation.child import ending_children
from pacact_engine.planning.fingerprint import can_run
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.runtime.manifest import write_manifest
from pacact_engine.spec.catalog import STAGES

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def tune_interpreter() -> None:
    """Prepare this process for jobs. Call it before torch loads."""
    # By default torch's idle threads spin so long that any other load slows it severalfold.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # Loading torch makes many lasting objects, which the collector would otherwise walk again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def run_job(job: StageJob, context: Context) -> dict[str, Any]:
    """Run a job to its end, and write its result and its manifest."""
    if not can_run(job):
        raise PacactError(
            "This job was planned with other code, MuJoCo or backbone weights than are installed where it ran. "
            "Resume the experiment to plan it again."
        )
    tune_interpreter()
    if job.cell:
        job.cell.facts.register(context.inputs[0])
        context.inputs = context.inputs[1:]
    write_json(context.folder / JOB, job.model_dump(mode="json"))
    try:
        with ending_children():
            result = import_module(STAGES[job.stage].implementation).run(job, context)
    except (MemoryError, RuntimeError) as error:
        # torch reports a failed allocation as a RuntimeError, on the CPU and on CUDA.
        if isinstance(error, RuntimeError) and not re.search(
            "allocate memory|out of memory|bad_alloc", str(error)
        ):
            raise
        raise PacactError(
            "The job ran out of memory. Lower the batch size, the environments or the image size, or free some memory."
        ) from error
    result |= {"seconds": round(context.seconds, 1), "threads": thread_count(), "software": software()}
    write_json(context.folder / RESULT, result)
    # Hashing takes time, and the saved state must outlast it.
    write_manifest(context.folder, context.tick)
    for name in RESUME:
        (context.folder / name).unlink(missing_ok=True)
    shutil.rmtree(context.folder / SCRATCH, ignore_errors=True)
    return result
