"""The actor's distribution over decisions: a pace, if that explores, and then c actions given the pace."""

from typing import NamedTuple

import torch
from torch import Tensor

from pacact_engine.algorithms.chunk_ppo import chunk_entropy, chunk_log_probability
from pacact_engine.policies.act.network import Inputs
from pacact_engine.policies.actor_critic import Actor


class Decisions(NamedTuple):
    means: Tensor
    """(n, c, d), before any pace. beta2 holds these to the pretrained policy's, which leaves the pace free."""
    actions: Tensor
    """(n, c, d), normalised."""
    log_paces: Tensor
    """(n, 1); or (n, 0) if the pace does not explore."""
    log_probabilities: Tensor


def decide(actor: Actor, inputs: Inputs, taken: tuple[Tensor, Tensor] | None = None) -> Decisions:
    """Sample decisions, or with `taken` (actions and log paces) weigh those under the actor as it is now."""
    chunk, pace = actor(inputs)
    explored, of_pace = chunk.new_empty(len(chunk), 0), chunk.new_zeros(())
    if pace is not None and len(actor.pace_log_sigma):
        explored = taken[1] if taken else pace + actor.pace_log_sigma.exp() * torch.randn_like(pace)
        pace, of_pace = (
            explored,
            chunk_log_probability(explored[:, None], pace[:, None], actor.pace_log_sigma),
        )
    mean = actor.policy.paced(chunk, pace, actor.steps)
    actions = taken[0] if taken else mean + actor.log_sigma.exp() * torch.randn_like(mean)
    log_probability = chunk_log_probability(actions, mean, actor.log_sigma) + of_pace
    return Decisions(chunk[:, : actor.steps], actions, explored, log_probability)


def entropy(actor: Actor) -> Tensor:
    return chunk_entropy(torch.cat([actor.log_sigma.flatten(), actor.pace_log_sigma]))
