"""One PAC-ACT update: from a rollout to advantages, then some epochs of PPO."""

from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from pacact_engine.algorithms.advantages import chunk_advantages, explained_variance
from pacact_engine.algorithms.chunk_ppo import actor_loss, chunk_entropy, chunk_log_probability, drift
from pacact_engine.algorithms.optimisation import DivergenceError, Learner
from pacact_engine.algorithms.rollout import Rollout
from pacact_engine.features import Array
from pacact_engine.policies.act import Inputs
from pacact_engine.policies.actor_critic import Actor, Critic
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.settings import Posttrain

_DIVERGED_KL = 1e6


class PacAct:
    """Every network stays in eval mode and fp32: with a small sigma, dropout or rounding wrecks the ratio."""

    def __init__(self, pretrained: Policy, settings: Posttrain) -> None:
        self._settings = settings
        sigma_m = 1e-3 * np.array([settings.sigma_xy_mm, settings.sigma_xy_mm, settings.sigma_z_mm])
        self.actor = Actor(pretrained, settings.chunk_steps, sigma_m)
        self.baseline = deepcopy(self.actor).requires_grad_(False)
        self.critic = Critic(pretrained)
        head = dict.fromkeys(("model.action_head.", "model.decoder.norm."), settings.head_rate_factor)
        self.learners = {
            "actor": Learner(self.actor, settings.actor_learning_rate, settings.max_grad_norm, factors=head),
            "critic": Learner(self.critic, settings.critic_learning_rate, settings.max_grad_norm),
        }

    def _inputs(self, rollout: Rollout, rows: Array) -> Inputs:
        return self.actor.policy.inputs({key: values[rows] for key, values in rollout.observations.items()})

    def _minibatches(self, rows: Array) -> list[Array]:
        return np.array_split(rows, max(1, round(len(rows) / self._settings.minibatch)))

    @torch.no_grad()
    def _apply(self, network: nn.Module, rollout: Rollout, count: int) -> Tensor:
        return torch.cat(
            [network(self._inputs(rollout, rows)) for rows in self._minibatches(np.arange(count))]
        )

    def targets(self, rollout: Rollout) -> tuple[Array, Array, dict[str, float]]:
        """Flat advantages and returns, with beta2's penalty taken from each chunk's reward."""
        settings, shape, count = self._settings, rollout.rewards.shape, rollout.rewards.size
        every = (
            self._apply(self.critic, rollout, len(next(iter(rollout.observations.values())))).cpu().numpy()
        )
        values = every[:count].reshape(shape)
        distance = drift(rollout.means, self._apply(self.baseline, rollout, count), settings.beta2_reduction)
        penalty = settings.beta2 * distance.cpu().numpy().reshape(shape)
        advantages = chunk_advantages(
            rollout.rewards - penalty,
            values,
            every[rollout.next_index],
            rollout.executed,
            rollout.terminal,
            rollout.ended,
            settings.gamma,
            settings.gae_lambda,
        )
        returns = advantages + values
        metrics = {
            "reward/beta2": -penalty.mean(),
            "ppo/explained_variance": explained_variance(values, returns),
        }
        return advantages.ravel(), returns.ravel(), metrics

    def update(
        self, rollout: Rollout, rng: np.random.Generator, actor_rate_share: float, tick: Callable[[], None]
    ) -> dict[str, float]:
        """With `actor_rate_share` at 0 only the critic learns. `tick` is called after each minibatch."""
        settings, actor, tensor = self._settings, self.actor, self.actor.policy.tensor
        raw, returns, metrics = self.targets(rollout)
        advantages = (raw - raw.mean()) / (raw.std() + 1e-8)
        old = chunk_log_probability(rollout.actions, rollout.means, actor.log_sigma.detach())
        logged = defaultdict(list)
        for _ in range(settings.epochs):
            for rows in self._minibatches(rng.permutation(len(raw))):
                inputs = self._inputs(rollout, rows)
                value_loss = (self.critic(inputs) - tensor(returns[rows])).square().mean()
                self.learners["critic"].step(value_loss)
                logged["ppo/value_loss"].append(value_loss.item())
                if actor_rate_share:
                    log_ratio = (
                        chunk_log_probability(rollout.actions[rows], actor(inputs), actor.log_sigma)
                        - old[rows]
                    )
                    metrics.setdefault("ppo/first_log_ratio", log_ratio.detach().abs().max().item())
                    loss = actor_loss(
                        log_ratio,
                        tensor(advantages[rows]),
                        chunk_entropy(actor.log_sigma),
                        clip=settings.clip,
                        beta1=settings.beta1,
                        entropy_weight=settings.entropy_weight,
                    )
                    if loss.kl > _DIVERGED_KL:
                        raise DivergenceError
                    self.learners["actor"].step(loss.loss, actor_rate_share)
                    logged["ppo/kl"].append(loss.kl.item())
                    logged["ppo/clip_fraction"].append(loss.clip_fraction.item())
                tick()
        return metrics | {name: float(np.mean(values)) for name, values in logged.items()}
