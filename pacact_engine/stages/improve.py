"""Teach, speed up and post-train: the job's algorithm improves the policy of its input."""

from contextlib import closing
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.training import Trainer, Training, train
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.catalog import ALGORITHMS


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Build the algorithm's trainer, and train."""
    assert job.seed is not None
    assert job.algorithm
    saved = context.restore()
    torch.manual_seed(job.seed)
    kind: type[Trainer] = resolve_name(ALGORITHMS[job.algorithm].trainer)
    start = kind.read_start(job, context)
    # The checkpoint says what made it, so that it keeps its name when it is exported and imported again.
    start.config = start.config.model_copy(
        update={"trained_on": start.config.trained_on | {"algorithm": job.algorithm}}
    )
    # Each stage of a run plays its own training episodes.
    entropy = job.seed if job.stage == "posttrain" else [job.seed, 1]
    training = Training(job, context, start, np.random.default_rng(entropy))
    with closing(kind(training)) as trainer:
        return train(trainer, saved)
