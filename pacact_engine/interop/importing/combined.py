"""The job that makes one dataset from parts of others."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pacact_engine.core.features import ACTION
from pacact_engine.data.combining import Combination
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.origin import Origin
from pacact_engine.interop.importing.finding import job_with_facts
from pacact_engine.planning.plan import StageJob

COMBINES = "combines"
"""Among an import's arguments: the origin of the dataset that it makes."""


def source_folder(upload: Path, index: int) -> Path:
    """Return where the job expects one of its sources."""
    return upload / str(index)


def combining_job(combination: Combination, source_ids: Sequence[str], name: str) -> StageJob:
    """Return the import that makes a combination of the datasets with these ids."""
    facts = {
        "inputs": {key: list(shape) for key, shape in combination.inputs.items()},
        "action_size": combination.first.size(ACTION),
        "renaming": {},
        "episodes": len(combination.lengths),
        "frames": sum(combination.lengths),
        "fps": combination.first.fps,
        COMBINES: combination.origin.model_dump(),
    }
    return job_with_facts("dataset", name, hashlib.sha256(" ".join(source_ids).encode()).hexdigest(), facts)


def combination_of(job: StageJob, upload: Path) -> Combination:
    """Return what such a job is to make from the sources in `upload`."""
    origin = Origin.model_validate(job.arguments[COMBINES])
    datasets = [Dataset(source_folder(upload, index)) for index in range(len(origin.sources))]
    return Combination(datasets, origin.sources, origin.inputs)
