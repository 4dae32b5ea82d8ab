"""The actor's distribution over decisions: a playback speed, if that explores, and then c actions given it."""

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
    """(n, c, d), before any playback speed. beta2 holds these to the pretrained policy's, and leaves the speed free."""
    actions: Tensor
    """(n, c, d), normalised."""
    log_speeds: Tensor
    """(n, 1); or (n, 0) if the speed does not explore."""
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
    explored = chunk.new_empty(len(chunk), 0)
    log_probability = chunk.new_zeros(())
    if log_speed is not None and len(actor.speed_log_sigma):
        sigma = actor.speed_log_sigma.exp()
        explored = taken.log_speeds if taken else log_speed + sigma * torch.randn_like(log_speed)
        log_probability = chunk_log_probability(explored[:, None], log_speed[:, None], actor.speed_log_sigma)
        log_speed = explored
    mean = actor.policy.at_speed(chunk, log_speed, actor.steps)
    actions = taken.actions if taken else mean + actor.log_sigma.exp() * torch.randn_like(mean)
    log_probability = chunk_log_probability(actions, mean, actor.log_sigma) + log_probability
    return Decisions(chunk[:, : actor.steps], actions, explored, log_probability)


def entropy(actor: Actor) -> Tensor:
    """Return the entropy of one decision."""
    return chunk_entropy(torch.cat([actor.log_sigma.flatten(), actor.speed_log_sigma]))
