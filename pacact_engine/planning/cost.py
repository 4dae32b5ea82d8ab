"""Rough running times. They only weigh progress bars, and seed the estimate of the time left."""

from pacact_engine.planning.plan import StageJob
from pacact_engine.spec.catalog import ALGORITHMS, POLICIES
from pacact_engine.spec.descriptors import EPISODE_S

_START_S = 3.0
_DEMONSTRATION_S = 0.22
_SAMPLE_S = 1e-3


def _work_seconds(job: StageJob) -> float:
    recipe = job.recipe
    if job.stage == "collect":
        return _DEMONSTRATION_S * recipe.demos.episodes
    if job.stage == "pretrain" and job.policy in POLICIES:
        validation_s = EPISODE_S * recipe.validation.episodes * recipe.pretrain.validations
        return _SAMPLE_S * job.updates * recipe.pretrain.batch_size + validation_s
    if job.stage == "failures":
        return 3 * EPISODE_S * recipe.failures.attempts
    if job.stage == "evaluate":
        return EPISODE_S * sum(map(recipe.evaluation.episodes_under, recipe.evaluation.conditions))
    algorithm = ALGORITHMS.get(job.algorithm or "")
    return algorithm.seconds(recipe) if algorithm else 0


def nominal_seconds(job: StageJob) -> float:
    """Estimate a job's time for the `quick` model on two cores."""
    return _START_S + _work_seconds(job)
