"""The actor's update in PAC-ACT+: PPO's clipped surrogate, over noisy chunks that the advantage critic scores."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pacact_engine.algorithms.optimiser import Optimiser
from pacact_engine.algorithms.plus.actor import Actor
from pacact_engine.algorithms.plus.critics import Critics
from pacact_engine.algorithms.plus.noise import ChunkNoise
from pacact_engine.algorithms.plus.settings import Plus
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.core.features import Array, Observation
from pacact_engine.policies.playback import top_speed

_CANDIDATES = 16
"""The noisy chunks that are scored for each observation. They come in opposite pairs."""
_SHAPE_WEIGHT = 2.0
"""Of the penalty on changes that the noise never explores, and of which the critic therefore knows nothing."""
_OWN_SPREAD_SHARE = 0.3
"""Advantages are scaled partly by their own observation's spread, so that a few cliffs do not drown the rest."""
_STATE_ERROR_FLOOR = 0.03
_MAX_LOG_RATIO = 3.0


class _Scored(NamedTuple):
    """The policy before the update, on n observations, and its candidates."""

    actions: Tensor
    """(n, c, d), without noise."""
    log_speed: Tensor
    """(n, 1)."""
    draws: Tensor
    """(n, k, ramps × d + 1) standard normal numbers: each candidate's drifts, and then its speed's noise."""
    advantages: Tensor
    """(n, k)."""


def log_ratios(draws: Tensor, moved: Tensor) -> Tensor:
    """Return the (n, k) log ratios of (n, k, m) standard normal draws, once their mean has moved by (n, m)."""
    return 0.5 * (draws.square() - (draws - moved[:, None]).square()).sum(dim=-1)


def state_loss(errors: Tensor) -> Tensor:
    """Return the loss of (n, size) absolute errors: a Laplace likelihood, in which each component has its own scale.

    A component that the cameras show precisely so counts for more than one that they do not show at all.
    """
    return (errors.mean(dim=0) + _STATE_ERROR_FLOOR).log().sum()


class ActorUpdate:
    """Moves the actor towards the better of its own noisy chunks. `size` is the noise's, as a share of the first."""

    def __init__(
        self, actor: Actor, noise: ChunkNoise, critics: Critics, shared: Posttrain, plus: Plus
    ) -> None:
        self._actor = actor
        self._noise = noise
        self._critics = critics
        self._shared = shared
        self._plus = plus
        rate = plus.actor_rate_factor * shared.actor_learning_rate
        factors = {"model.pace_head.": plus.pace_learning_rate / rate}
        self.optimiser = Optimiser(actor, rate, shared.max_grad_norm, rate_factors=factors)

    def draw(self, rng: np.random.Generator, *shape: int) -> Tensor:
        """Draw the standard normal numbers of some decisions."""
        ramps, coordinates = self._noise.shape
        draws = rng.normal(size=(*shape, ramps * coordinates + 1))
        if not self._plus.learned_pace:
            draws[..., -1] = 0
        return self._actor.policy.tensor(draws)

    def noisy(self, chunk: Tensor, log_speed: Tensor, draws: Tensor, size: float) -> Tensor:
        """Return the (n, c, d) normalised actions that n chunks give with these draws."""
        played = self._actor.played(chunk, log_speed + size * self._plus.pace_sigma * draws[:, -1:])
        drifts = draws[:, :-1].unflatten(1, self._noise.shape)
        return played + self._noise.change(drifts, size * self._noise.sigma(played))

    @torch.no_grad()
    def _scored(
        self, observation: Observation, states: Tensor, rng: np.random.Generator, size: float
    ) -> _Scored:
        chunk, log_speed, _ = self._actor(observation)
        half = self.draw(rng, len(chunk), _CANDIDATES // 2)
        draws = torch.cat([half, -half], dim=1)
        candidates = self.noisy(
            chunk.repeat_interleave(_CANDIDATES, dim=0),
            log_speed.repeat_interleave(_CANDIDATES, dim=0),
            draws.flatten(0, 1),
            size,
        )
        scores = self._critics.score(states, self._noise.features(candidates).unflatten(0, draws.shape[:2]))
        advantages = scores - scores.mean(dim=1, keepdim=True)
        return _Scored(self._actor.played(chunk, log_speed), log_speed, draws, advantages)

    def _excess(self, actions: Tensor, log_speed: Tensor) -> Tensor:
        """Return the penalty on means beyond their limits, where noise changes nothing and they would be lost."""
        config = self._actor.policy.config
        log_top_speed = math.log(top_speed(config.network.chunk_size, config.executed_steps))
        of_speed = (log_speed - log_speed.clamp(0, log_top_speed).detach()) / self._plus.pace_sigma
        return of_speed.square().mean() + self._noise.beyond_limits(actions).square().mean(dim=(0, 1)).sum()

    def _loss(
        self, observation: Observation, states: Tensor, old: _Scored, size: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        chunk, log_speed, summary = self._actor(observation)
        played = self._actor.played(chunk, old.log_speed)
        change = played - old.actions
        drifts, rest = self._noise.drifts(change, size * self._noise.sigma(old.actions))
        speed_change = (log_speed - old.log_speed) / (size * self._plus.pace_sigma)
        moved = torch.cat([drifts.flatten(1), speed_change], dim=1)

        clip = self._shared.clip * self._plus.step_factor
        beta1 = self._shared.beta1 / self._plus.step_factor
        ratio = log_ratios(old.draws, moved).clamp(max=_MAX_LOG_RATIO).exp()
        surrogate = torch.minimum(ratio * old.advantages, ratio.clamp(1 - clip, 1 + clip) * old.advantages)
        kl = 0.5 * moved.square().sum(dim=1).mean()
        loss = -surrogate.mean() + beta1 * kl + _SHAPE_WEIGHT * rest.square().mean()
        loss = loss + self._excess(played, log_speed)
        measured = {"ppo/kl": kl, "ppo/clip_fraction": ((ratio - 1).abs() > clip).float().mean()}
        if self._actor.state_head:
            errors = (self._actor.state_head(summary) - states).abs()
            loss = loss + self._plus.state_loss * state_loss(errors)
            measured["ppo/state_error"] = errors.mean()
        return loss, measured

    def run(
        self,
        batches: list[tuple[Observation, Array]],
        rng: np.random.Generator,
        size: float,
        rate_share: float,
    ) -> dict[str, float]:
        """Take one gradient step on each batch of observations and critics' states, and return the metrics."""
        states = [self._actor.policy.tensor(values) for _, values in batches]
        scored = [
            self._scored(observation, values, rng, size)
            for (observation, _), values in zip(batches, states, strict=True)
        ]
        spread = torch.cat([old.advantages for old in scored]).std() + 1e-8
        logged = defaultdict(list)
        for (observation, _), values, old in zip(batches, states, scored, strict=True):
            scale = torch.lerp(spread, old.advantages.std(dim=1, keepdim=True), _OWN_SPREAD_SHARE)
            loss, measured = self._loss(
                observation, values, old._replace(advantages=old.advantages / scale), size
            )
            self.optimiser.step(loss, rate_share)
            for name, value in measured.items():
                logged[name].append(value.item())
            logged["ppo/pace"].append(old.log_speed.exp().mean().item())
        return {name: float(np.mean(values)) for name, values in logged.items()}
