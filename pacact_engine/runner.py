"""Running one stage job in its folder."""

import os
import re
import shutil
from importlib import import_module
from typing import Any

from pacact_engine.context import Context
from pacact_engine.errors import PacactError
from pacact_engine.files import write_json
from pacact_engine.layout import JOB, RESULT, RESUME, SCRATCH
from pacact_engine.provenance import software
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.fingerprint import fingerprint, tools
from pacact_engine.spec.plan import StageJob


def run_job(job: StageJob, context: Context) -> dict[str, Any]:
    if fingerprint(job.stage, job.task) | tools(job.stage, job.recipe) != job.made_with:
        raise PacactError(
            "This job was planned with other code, MuJoCo or backbone weights than are installed where it ran. "
            "Resume the experiment to plan it again."
        )
    # Read when torch loads. By default its idle threads spin so long that any other load slows it severalfold.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    write_json(context.folder / JOB, job.model_dump(mode="json"))
    try:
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
    result |= {"seconds": round(context.seconds, 1), "software": software()}
    write_json(context.folder / RESULT, result)
    for name in RESUME:
        (context.folder / name).unlink(missing_ok=True)
    shutil.rmtree(context.folder / SCRATCH, ignore_errors=True)
    return result
