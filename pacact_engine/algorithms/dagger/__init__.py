"""DAgger: a teacher that sees the simulator's true state labels the episodes that the policy plays."""

from pacact_engine.algorithms.dagger.settings import ROUND_CHUNKS, Teaching
from pacact_engine.spec.descriptors import EPISODE_S, TRAINING_STEP_S, AlgorithmInfo, CurveInfo, SampleBytes
from pacact_engine.spec.groups import BaseRecipe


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


DAGGER = AlgorithmInfo(
    name="dagger",
    trainer=f"{__name__}.trainer:Dagger",
    stage="teach",
    settings=(Teaching,),
    reads=("randomise",),
    switch="teaching.steps",
    needs_demonstrations=True,
    seconds=_seconds,
    memory=_memory,
    curves=(CurveInfo("Teaching: loss", "L1 error (normalised)", "teaching/l1", "learning-curve"),),
)
