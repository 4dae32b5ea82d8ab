"""PPO on whole chunks of actions: the paper's PAC-ACT, and step-wise PPO as a baseline."""

from dataclasses import replace

from pacact_engine.algorithms.ppo.settings import Posttrain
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
    settings = recipe.of(Posttrain)
    return TRAINING_STEP_S * settings.steps + EPISODE_S * recipe.validation.episodes * settings.validations


def _memory(recipe: BaseRecipe, sample: SampleBytes) -> dict[str, float]:
    settings = recipe.of(Posttrain)
    return {
        "posttrain.minibatch": settings.minibatch * sample.activations,
        "posttrain.rollout_chunks": settings.environments * settings.rollout_chunks * sample.observation,
    }


def _step_wise(recipe: BaseRecipe) -> Changes:
    """Keep the control steps in a rollout and in a minibatch, and the reach of GAE, at one step a decision."""
    chunked = recipe.of(Posttrain)
    return {
        "posttrain": {
            "chunk_steps": 1,
            "rollout_chunks": chunked.chunk_steps * chunked.rollout_chunks,
            "minibatch": chunked.chunk_steps * chunked.minibatch,
            "gae_lambda": chunked.gae_lambda ** (1 / chunked.chunk_steps),
        }
    }


_CHUNK_PPO = AlgorithmInfo(
    name="pac-act",
    trainer=f"{__name__}.trainer:PacAct",
    settings=(Posttrain,),
    executed_steps="posttrain.chunk_steps",
    extension=lambda steps: {"posttrain": {"steps": steps}},
    seconds=_seconds,
    memory=_memory,
    curves=(
        CurveInfo("KL to the previous policy", "KL per chunk (nats)", "ppo/kl"),
        CurveInfo("Clip fraction", "Share of chunks", "ppo/clip_fraction"),
        CurveInfo("Explained variance", "Share of return variance", "ppo/explained_variance"),
        CurveInfo("Value loss", "Mean squared error", "ppo/value_loss"),
        CurveInfo("First ratio of each update", "Largest |log ratio|", "ppo/first_log_ratio"),
    ),
)

PAC_ACT = MethodInfo(
    title="PAC-ACT",
    summary="Post-trains ACT with chunk-level PPO, as in the paper.",
    algorithms=(_CHUNK_PPO,),
    colour="#0072b2",
)
STEP_PPO = MethodInfo(
    title="Step-wise PPO",
    summary="A baseline: one action for each decision. Slow.",
    algorithms=(replace(_CHUNK_PPO, name="step-ppo"),),
    adjust=_step_wise,
    colour="#cc79a7",
)
