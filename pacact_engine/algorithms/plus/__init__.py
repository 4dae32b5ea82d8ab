"""PAC-ACT+: chunk PPO that explores along whole chunks, and learns from critics on the simulator's raw state."""

from pacact_engine.algorithms.dagger import DAGGER
from pacact_engine.algorithms.plus.settings import Plus
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.spec.descriptors import (
    EPISODE_S,
    TRAINING_STEP_S,
    AlgorithmInfo,
    CurveInfo,
    MethodInfo,
    SampleBytes,
)
from pacact_engine.spec.groups import BaseRecipe, because

_ONLY_OF_PAC_ACT = (
    "head_rate_factor",
    "critic_learning_rate",
    "gae_lambda",
    "beta2",
    "beta2_reduction",
    "entropy_weight",
    "critic_keeps_decoder",
    "actor_samples_latent",
)


def _seconds(recipe: BaseRecipe) -> float:
    shared = recipe.of(Posttrain)
    validation_s = EPISODE_S * recipe.validation.episodes * shared.validations
    return TRAINING_STEP_S * recipe.of(Plus).steps(shared) + validation_s


def _memory(recipe: BaseRecipe, sample: SampleBytes) -> dict[str, float]:
    shared = recipe.of(Posttrain)
    return {
        "posttrain.minibatch": shared.minibatch * sample.activations,
        "posttrain.rollout_chunks": 2 * shared.environments * shared.rollout_chunks * sample.observation,
    }


PLUS_PPO = AlgorithmInfo(
    name="pac-act-plus",
    trainer=f"{__name__}.trainer:PacActPlus",
    settings=(Posttrain, Plus),
    unread=lambda situation: because(
        "on PAC-ACT+ and residual learning", *(f"posttrain.{name}" for name in _ONLY_OF_PAC_ACT)
    ),
    executed_steps="posttrain.chunk_steps",
    extension=lambda steps: {"posttrain": {"steps": steps}, "plus": {"budget_share": 1}},
    seconds=_seconds,
    memory=_memory,
    curves=(
        CurveInfo("KL to the previous policy", "KL per chunk (nats)", "ppo/kl"),
        CurveInfo("Clip fraction", "Share of chunks", "ppo/clip_fraction"),
        CurveInfo("Explained variance", "Share of return variance", "ppo/explained_variance"),
        CurveInfo("Advantage critic", "Share of variance explained", "ppo/explained_advantage"),
        CurveInfo("State prediction", "Mean absolute error", "ppo/state_error"),
        CurveInfo("Pace", "Playback speed", "ppo/pace"),
    ),
)
PAC_ACT_PLUS = MethodInfo(
    title="PAC-ACT+",
    summary="Our best recipe: chunk PPO that mends failures from reward, and learns its pace.",
    algorithms=(DAGGER, PLUS_PPO),
    colour="#009e73",
)
