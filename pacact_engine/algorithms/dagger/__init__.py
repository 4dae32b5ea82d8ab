"""DAgger: a teacher that sees the simulator's true state labels the episodes that the policy plays."""

from pacact_engine.algorithms.dagger.settings import ROUND_CHUNKS, STEPS_ALONE, Teaching
from pacact_engine.spec.descriptors import (
    EPISODE_S,
    TRAINING_STEP_S,
    AlgorithmInfo,
    CurveInfo,
    MethodInfo,
    SampleBytes,
)
from pacact_engine.spec.groups import BaseRecipe, Changes


def _seconds(recipe: BaseRecipe) -> float:
    settings = recipe.of(Teaching)
    return TRAINING_STEP_S * settings.steps + EPISODE_S * recipe.validation.episodes * settings.validations


def _memory(recipe: BaseRecipe, sample: SampleBytes) -> dict[str, float]:
    settings = recipe.of(Teaching)
    samples = ROUND_CHUNKS * settings.environments
    return {
        "teaching.batch_size": min(settings.batch_size, samples) * sample.activations,
        "teaching.environments": samples * sample.observation,
    }


def _with_budget(recipe: BaseRecipe) -> Changes:
    settings = recipe.of(Teaching)
    return {"teaching": {"steps": settings.steps or STEPS_ALONE * settings.environments}}


DAGGER = AlgorithmInfo(
    name="dagger",
    trainer=f"{__name__}.trainer:Dagger",
    stage="teach",
    settings=(Teaching,),
    reads=("augment",),
    switch="teaching.steps",
    needs_demonstrations=True,
    seconds=_seconds,
    memory=_memory,
    curves=(CurveInfo("Teaching: loss", "L1 error (normalised)", "teaching/l1", "learning-curve"),),
)
DAGGER_ALONE = MethodInfo(
    title="DAgger",
    summary="ACT imitates a teacher that sees the true state. It is the control for any method with a teacher.",
    algorithms=(DAGGER,),
    adjust=_with_budget,
    colour="#56b4e9",
)
