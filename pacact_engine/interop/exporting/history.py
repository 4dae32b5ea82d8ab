"""What is known of where a checkpoint came from, and of how it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pacact_engine.core.files import read_json
from pacact_engine.core.layout import DATASET, JOB, RESULT
from pacact_engine.planning.plan import StageJob


class Finished(NamedTuple):
    """A job and its result. The result is empty if the job stopped early."""

    job: StageJob
    result: dict[str, Any]


@dataclass(frozen=True)
class History:
    """A checkpoint's past. All of it is empty for one that lies by itself."""

    lineage: Sequence[Finished] = ()
    """The job that made it, after all that it was made from."""
    tests: Sequence[Finished] = ()
    dataset: Path | None = None
    """Where the dataset that it was pretrained on would be."""


def history_in_run(checkpoint: Path) -> History:
    """Return the history of a checkpoint that lies in a `pacact run` folder."""
    own = checkpoint.resolve().parent
    if not (own / JOB).exists():
        return History()
    finished = {
        path.parent.name: Finished(StageJob.model_validate(read_json(path.with_name(JOB))), read_json(path))
        for path in sorted(own.parent.glob(f"*/{RESULT}"))
    }
    lineage: list[Finished] = []
    job_id = own.name
    while job_id in finished:
        lineage.insert(0, finished[job_id])
        job_id = finished[job_id].job.input or ""
    tests = [
        test for test in finished.values() if test.job.stage == "evaluate" and test.job.input == own.name
    ]
    return History(lineage, tests, own.with_name(lineage[0].job.id) / DATASET if lineage else None)
