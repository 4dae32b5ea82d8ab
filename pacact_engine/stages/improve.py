"""Teach, speed up and post-train: the job's algorithm improves the policy of its input."""

from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.training import Training, train
from pacact_engine.core.layout import POLICY
from pacact_engine.planning.plan import RUN_SETTINGS, StageJob
from pacact_engine.policies.checkpoint import read_input_policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.catalog import ALGORITHMS


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Build the algorithm's trainer, and train."""
    assert job.seed is not None
    assert job.algorithm
    saved = context.restore()
    torch.manual_seed(job.seed)
    start = read_input_policy(context.input / POLICY, job.arguments.get(RUN_SETTINGS))
    # The checkpoint says what made it, so that it keeps its name when it is exported and imported again.
    start.config = start.config.model_copy(
        update={"trained_on": start.config.trained_on | {"algorithm": job.algorithm}}
    )
    # Each stage of a run plays its own training episodes.
    entropy = job.seed if job.stage == "posttrain" else [job.seed, 1]
    training = Training(job, context, start, np.random.default_rng(entropy))
    return train(resolve_name(ALGORITHMS[job.algorithm].trainer)(training), saved)
