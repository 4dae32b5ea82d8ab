"""Rough running times. They only weigh progress bars, and seed the estimate of the time left."""

from pacact_engine.planning.plan import StageJob

_START_S = 3.0
_EPISODE_S = 0.07


def nominal_seconds(job: StageJob) -> float:
    """For the `quick` model on two cores."""
    recipe = job.recipe
    posttrain = recipe.plus.shortened(recipe.posttrain) if "plus" in job.settings else recipe.posttrain
    validation_s = _EPISODE_S * recipe.validation.episodes
    work_s = {
        "collect": 0.22 * recipe.demos.episodes,
        "pretrain": 1e-3 * job.updates * recipe.pretrain.batch_size
        + validation_s * recipe.pretrain.validations,
        "posttrain": 7e-4 * posttrain.steps + validation_s * posttrain.validations,
        "teach": 7e-4 * recipe.teaching.steps + validation_s * recipe.teaching.validations,
        "failures": 3 * _EPISODE_S * recipe.failures.attempts,
        "speedup": validation_s * len(recipe.pace.speeds) / 2,
        "evaluate": _EPISODE_S * recipe.evaluation.episodes * len(recipe.evaluation.conditions),
    }
    return _START_S + work_s.get(job.stage, 0)
