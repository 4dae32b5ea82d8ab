"""One iteration of chunk PPO: a rollout, its advantages, and some epochs of updates."""

from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pacact_engine.algorithms.collector import Collector, Experience
from pacact_engine.algorithms.optimiser import DivergenceError, Optimiser
from pacact_engine.algorithms.ppo.advantages import chunk_advantages, explained_variance
from pacact_engine.algorithms.ppo.exploration import Decisions, decide, entropy
from pacact_engine.algorithms.ppo.losses import actor_loss, drift
from pacact_engine.algorithms.ppo.networks import Actor
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.core.features import Array, Observation
from pacact_engine.policies.network import Inputs

_DIVERGED_KL = 1e6


class Rollout(NamedTuple):
    """Experience, and the decisions that made it, with decisions and environments flattened into one axis."""

    experience: Experience
    decisions: Decisions


class ChunkPPO:
    """Every network stays in eval mode and fp32: with a small sigma, dropout or rounding wrecks the ratio."""

    def __init__(
        self, actor: Actor, actor_optimiser: Optimiser, critic_optimiser: Optimiser, settings: Posttrain
    ) -> None:
        self._settings = settings
        self.actor = actor
        self.critic = critic_optimiser.module
        self.actor_optimiser = actor_optimiser
        self.critic_optimiser = critic_optimiser
        self.baseline = deepcopy(actor.model).requires_grad_(False)
        """The policy as it was at the start, to which beta2 holds the actor."""

    @torch.no_grad()
    def collect(self, collector: Collector, decisions: int) -> Rollout:
        """Let the actor make `decisions` noisy decisions in each environment."""
        policy, made = self.actor.policy, list[Decisions]()

        def choose(observation: Observation) -> Array:
            made.append(decide(self.actor, policy.inputs(observation)))
            return policy.physical(made[-1].actions, observation)

        experience = collector.collect(choose, decisions)
        return Rollout(experience, Decisions(*map(torch.cat, zip(*made, strict=True))))

    def _inputs(self, experience: Experience, rows: Array) -> Inputs:
        return self.actor.policy.inputs(experience.observations_at(rows))

    def _minibatches(self, rows: Array) -> list[Array]:
        return np.array_split(rows, max(1, round(len(rows) / self._settings.minibatch)))

    @torch.no_grad()
    def _apply(self, network: Callable[[Inputs], Tensor], experience: Experience, count: int) -> Tensor:
        return torch.cat(
            [network(self._inputs(experience, rows)) for rows in self._minibatches(np.arange(count))]
        )

    def targets(self, rollout: Rollout) -> tuple[Array, Array, dict[str, float]]:
        """Return flat advantages and returns, with beta2's penalty taken from each chunk's reward, and metrics."""
        settings, experience = self._settings, rollout.experience
        outcomes = experience.outcomes
        shape, count = outcomes.rewards.shape, outcomes.rewards.size
        observed = len(next(iter(experience.observations.values())))
        every_value = self._apply(self.critic, experience, observed).cpu().numpy()
        values = every_value[:count].reshape(shape)
        baseline = self._apply(
            lambda inputs: self.baseline(inputs, steps=settings.chunk_steps), experience, count
        )
        distance = drift(rollout.decisions.means, baseline, settings.beta2_reduction)
        penalty = settings.beta2 * distance.cpu().numpy().reshape(shape)
        advantages = chunk_advantages(
            outcomes.rewards - penalty,
            values,
            every_value[experience.next_index],
            outcomes.executed,
            outcomes.terminal,
            outcomes.ended,
            settings.gamma,
            settings.gae_lambda,
        )
        returns = advantages + values
        metrics = {
            "reward/beta2": -penalty.mean(),
            "ppo/explained_variance": explained_variance(values, returns),
        }
        return advantages.ravel(), returns.ravel(), metrics

    def _update_actor(
        self, inputs: Inputs, old: Decisions, advantages: Tensor, rate_share: float
    ) -> dict[str, float]:
        settings = self._settings
        log_ratio = decide(self.actor, inputs, old).log_probabilities - old.log_probabilities
        loss = actor_loss(
            log_ratio,
            advantages,
            entropy(self.actor),
            clip=settings.clip,
            beta1=settings.beta1,
            entropy_weight=settings.entropy_weight,
        )
        if loss.kl > _DIVERGED_KL:
            raise DivergenceError
        self.actor_optimiser.step(loss.loss, rate_share)
        return {
            "ppo/first_log_ratio": log_ratio.detach().abs().max().item(),
            "ppo/kl": loss.kl.item(),
            "ppo/clip_fraction": loss.clip_fraction.item(),
        }

    def update(
        self, rollout: Rollout, rng: np.random.Generator, actor_rate_share: float, tick: Callable[[], None]
    ) -> dict[str, float]:
        """Run the epochs, and return their metrics. With `actor_rate_share` at 0 only the critic learns."""
        tensor, decisions = self.actor.policy.tensor, rollout.decisions
        advantages, returns, metrics = self.targets(rollout)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        logged = defaultdict(list)
        for _ in range(self._settings.epochs):
            for rows in self._minibatches(rng.permutation(len(advantages))):
                inputs = self._inputs(rollout.experience, rows)
                value_loss = (self.critic(inputs) - tensor(returns[rows])).square().mean()
                self.critic_optimiser.step(value_loss)
                measured = {"ppo/value_loss": value_loss.item()}
                if actor_rate_share:
                    old = Decisions(*(values[rows] for values in decisions))
                    measured |= self._update_actor(inputs, old, tensor(advantages[rows]), actor_rate_share)
                    metrics.setdefault("ppo/first_log_ratio", measured.pop("ppo/first_log_ratio"))
                for name, value in measured.items():
                    logged[name].append(value)
                tick()
        return metrics | {name: float(np.mean(values)) for name, values in logged.items()}
