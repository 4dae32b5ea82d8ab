"""Longer ACT: the control that spends the compute of PAC-ACT+'s post-training on more imitation."""

from pacact_engine.algorithms.longer.settings import Longer
from pacact_engine.algorithms.plus import PAC_ACT_PLUS
from pacact_engine.spec.descriptors import EPISODE_S, AlgorithmInfo, MethodInfo, SampleBytes
from pacact_engine.spec.groups import BaseRecipe, Changes, because

SAMPLE_S = 9e-4
"""The time of one sample of a pretraining batch, on the scale of the algorithms' own `seconds`.

It calibrates this control. If `act-long` takes 20% less compute than `pac-act-plus`, lower it by about 20%.
"""


def _validation_s(recipe: BaseRecipe) -> float:
    return EPISODE_S * recipe.validation.episodes * recipe.pretrain.validations


def _update_s(recipe: BaseRecipe) -> float:
    return SAMPLE_S * recipe.pretrain.batch_size


def _with_updates(recipe: BaseRecipe) -> Changes:
    """Turn the estimated time of PAC-ACT+'s stages into updates. A measured time would differ from run to run."""
    if recipe.of(Longer).updates:
        return {}
    stages = [stage for stage in PAC_ACT_PLUS.algorithms if not stage.switch or recipe.value(stage.switch)]
    budget_s = sum(stage.seconds(recipe) for stage in stages)
    # However often it validates, it spends half of the budget on updates.
    training_s = max(budget_s - _validation_s(recipe), budget_s / 2)
    return {"longer": {"updates": max(1, round(training_s / _update_s(recipe)))}}


def _memory(recipe: BaseRecipe, sample: SampleBytes) -> dict[str, float]:
    return {"pretrain.batch_size": recipe.pretrain.batch_size * sample.activations}


ACT_LONG = MethodInfo(
    title="Longer ACT",
    summary="A control: ACT pretrained further, for the compute of PAC-ACT+.",
    algorithms=(
        AlgorithmInfo(
            name="act-long",
            trainer=f"{__name__}.trainer:FurtherImitation",
            stage="imitate",
            settings=(Longer,),
            reads=("pretrain", "augment"),
            unread=lambda situation: because(
                "on further pretraining", "pretrain.updates", "pretrain.held_out"
            ),
            seconds=lambda recipe: _update_s(recipe) * recipe.of(Longer).updates + _validation_s(recipe),
            memory=_memory,
        ),
    ),
    adjust=_with_updates,
    colour="#7f5aa8",
)
