"""The actor's distribution over decisions: independent Gaussian noise on each of c actions."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pacact_engine.algorithms.ppo.losses import chunk_entropy, chunk_log_probability
from pacact_engine.algorithms.ppo.networks import Actor
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.core.features import Array
from pacact_engine.policies.network import Inputs
from pacact_engine.policies.policy import Policy


class Decisions(NamedTuple):
    """What the actor chose for n observations."""

    means: Tensor
    """(n, c, d), before any playback speed. beta2 holds these to the pretrained policy's."""
    actions: Tensor
    """(n, c, d), normalised."""
    log_probabilities: Tensor


def starting_sigma(policy: Policy, settings: Posttrain, position_axes: tuple[int, int, int] | None) -> Array:
    """Return each action's SD at the start, (c, d), normalised."""
    spread = policy.action_scale(settings.chunk_steps).std
    if settings.log_sigma is not None:
        return np.full(spread.shape, np.exp(settings.log_sigma))
    assert position_axes
    sigma_m = 1e-3 * np.array([settings.sigma_xy_mm, settings.sigma_xy_mm, settings.sigma_z_mm])
    of_position = sigma_m / spread[:, position_axes]
    # Any other coordinate, such as a turn or a grip, explores by the same share of its spread as x does.
    sigma = np.tile(of_position[:, :1], spread.shape[1])
    sigma[:, position_axes] = of_position
    return sigma


def decide(actor: Actor, inputs: Inputs, taken: Decisions | None = None) -> Decisions:
    """Sample decisions, or weigh the `taken` ones under the actor as it is now."""
    chunk, log_speed = actor(inputs)
    mean = actor.policy.at_speed(chunk, log_speed, actor.steps)
    actions = taken.actions if taken else mean + actor.log_sigma.exp() * torch.randn_like(mean)
    log_probability = chunk_log_probability(actions, mean, actor.log_sigma)
    return Decisions(chunk[:, : actor.steps], actions, log_probability)


def entropy(actor: Actor) -> Tensor:
    """Return the entropy of one decision."""
    return chunk_entropy(actor.log_sigma)
