"""Diffusion Policy (Chi et al., 2023): a U-Net denoises a chunk of actions."""

from itertools import pairwise

from pacact_engine.policies.act.settings import ENCODER_SETTINGS, INPUT_SETTINGS, Act
from pacact_engine.policies.diffusion.settings import Diffusion
from pacact_engine.spec.descriptors import PolicyInfo
from pacact_engine.spec.groups import BaseRecipe


def _parameters(recipe: BaseRecipe) -> dict[str, float]:
    """Count the U-Net's convolutions and FiLM layers."""
    settings = recipe.of(Diffusion)
    condition = 4 * recipe.of(Act).width

    def block(before: int, after: int) -> int:
        shortcut = 0 if before == after else before * after
        return settings.kernel * after * (before + after) + 2 * condition * after + shortcut

    channels = settings.channels
    count = block(0, channels[0]) + block(channels[-1], channels[-1])
    for outer, inner in pairwise(channels):
        count += block(outer, inner) + block(2 * outer, outer) + 3 * outer**2 + 4 * outer * inner
    return {"diffusion.channels": count}


DIFFUSION = PolicyInfo(
    title="Diffusion Policy",
    summary="A baseline: imitation by denoising.",
    network=f"{__name__}.network:DiffusionPolicy",
    objective=f"{__name__}.objective:DiffusionObjective",
    settings=Diffusion,
    reads=(*INPUT_SETTINGS, *ENCODER_SETTINGS),
    test_reads=("sampling.seed",),
    run_settings=("replan_steps", "sampling_steps"),
    samples=True,
    traceable=True,
    parameters=_parameters,
    colour="#7b5cc4",
)
