"""ACT (Zhao et al., 2023): a CVAE and Transformer that predicts a chunk of actions."""

from pacact_engine.policies.act.settings import ENCODER_SETTINGS, INPUT_SETTINGS, Act
from pacact_engine.spec.descriptors import CurveInfo, PolicyInfo
from pacact_engine.spec.groups import BaseRecipe

__all__ = ["ACT", "ENCODER_SETTINGS", "INPUT_SETTINGS"]


def _parameters(recipe: BaseRecipe) -> dict[str, float]:
    act = recipe.of(Act)
    return {"act.width": act.decoder_layers * act.layer_parameters}


ACT = PolicyInfo(
    title="ACT",
    summary="Imitates the demonstrations.",
    network=f"{__name__}.network:ACT",
    objective=f"{__name__}.objective:ActObjective",
    settings=Act,
    reads=("pretrain.kl_weight",),
    run_settings=("replan_steps", "ensemble_decay"),
    traceable=True,
    parameters=_parameters,
    curves=(CurveInfo("CVAE latent", "KL (nats)", "imitation/kl"),),
    colour="#e69f00",
)
