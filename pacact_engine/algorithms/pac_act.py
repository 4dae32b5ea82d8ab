"""One PAC-ACT update: from a rollout to advantages, then some epochs of PPO."""

from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from pacact_engine.algorithms.advantages import chunk_advantages, explained_variance
from pacact_engine.algorithms.chunk_ppo import actor_loss, drift
from pacact_engine.algorithms.exploration import decide, entropy
from pacact_engine.algorithms.optimisation import DivergenceError, Learner
from pacact_engine.algorithms.rollout import Rollout
from pacact_engine.core.features import TRUE_STATE, Array
from pacact_engine.policies.act.network import Inputs
from pacact_engine.policies.actor_critic import Actor, Critic, StateCritic
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.settings import Plus, Posttrain

PAPER = Plus(noise_factor=1, actor_rate_factor=1, state_critic=False, learned_pace=False)
"""None of `pac-act-plus`'s changes."""
_DIVERGED_KL = 1e6


def _sigma(policy: Policy, settings: Posttrain) -> Array:
    scale = policy.action_scale(settings.chunk_steps).std
    if settings.log_sigma is not None:
        return np.full(scale.shape, np.exp(settings.log_sigma))
    sigma = 1e-3 * np.array([settings.sigma_xy_mm, settings.sigma_xy_mm, settings.sigma_z_mm]) / scale[:, :3]
    # Turns and the grip explore by the same share of their spread as x does.
    return np.hstack([sigma, np.tile(sigma[:, :1], scale.shape[1] - 3)])


class PacAct:
    """Every network stays in eval mode and fp32: with a small sigma, dropout or rounding wrecks the ratio."""

    def __init__(
        self, pretrained: Policy, settings: Posttrain, plus: Plus = PAPER, state_size: int = 0
    ) -> None:
        self._settings = settings
        policy = pretrained.without_cvae(settings.chunk_steps, paced=plus is not PAPER)
        pace_sigma = plus.pace_sigma if plus.learned_pace else None
        self.actor = Actor(
            policy, plus.noise_factor * _sigma(policy, settings), pace_sigma, settings.actor_samples_latent
        )
        self.baseline = deepcopy(policy.model).requires_grad_(False)
        self.critic = (
            StateCritic(TRUE_STATE, state_size).to(policy.device)
            if plus.state_critic
            else Critic(pretrained, settings.critic_keeps_decoder)
        )
        actor_rate = plus.actor_rate_factor * settings.actor_learning_rate
        factors = dict.fromkeys(("model.action_head.", "model.decoder.norm."), settings.head_rate_factor)
        factors["model.pace_head."] = plus.pace_learning_rate / actor_rate
        critic_rate = plus.critic_learning_rate if plus.state_critic else settings.critic_learning_rate
        self.learners = {
            "actor": Learner(self.actor, actor_rate, settings.max_grad_norm, factors=factors),
            "critic": Learner(self.critic, critic_rate, settings.max_grad_norm),
        }

    def _inputs(self, rollout: Rollout, rows: Array) -> Inputs:
        policy, seen = self.actor.policy, {key: values[rows] for key, values in rollout.observations.items()}
        return policy.inputs(seen) | {TRUE_STATE: policy.tensor(seen[TRUE_STATE])}

    def _minibatches(self, rows: Array) -> list[Array]:
        return np.array_split(rows, max(1, round(len(rows) / self._settings.minibatch)))

    @torch.no_grad()
    def _apply(self, network: Callable[[Inputs], Tensor], rollout: Rollout, count: int) -> Tensor:
        return torch.cat(
            [network(self._inputs(rollout, rows)) for rows in self._minibatches(np.arange(count))]
        )

    def targets(self, rollout: Rollout) -> tuple[Array, Array, dict[str, float]]:
        """Flat advantages and returns, with beta2's penalty taken from each chunk's reward."""
        settings, outcomes = self._settings, rollout.outcomes
        shape, count = outcomes.rewards.shape, outcomes.rewards.size
        every = self._apply(self.critic, rollout, len(rollout.observations[TRUE_STATE])).cpu().numpy()
        values = every[:count].reshape(shape)
        baseline = self._apply(
            lambda inputs: self.baseline(inputs, steps=settings.chunk_steps), rollout, count
        )
        distance = drift(rollout.decisions.means, baseline, settings.beta2_reduction)
        penalty = settings.beta2 * distance.cpu().numpy().reshape(shape)
        advantages = chunk_advantages(
            outcomes.rewards - penalty,
            values,
            every[rollout.next_index],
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

    def update(
        self, rollout: Rollout, rng: np.random.Generator, actor_rate_share: float, tick: Callable[[], None]
    ) -> dict[str, float]:
        """With `actor_rate_share` at 0 only the critic learns. `tick` is called after each minibatch."""
        settings, actor, tensor, old = self._settings, self.actor, self.actor.policy.tensor, rollout.decisions
        raw, returns, metrics = self.targets(rollout)
        advantages = (raw - raw.mean()) / (raw.std() + 1e-8)
        if old.log_paces.numel():
            metrics["ppo/pace"] = old.log_paces.mean().exp().item()
        logged = defaultdict(list)
        for _ in range(settings.epochs):
            for rows in self._minibatches(rng.permutation(len(raw))):
                inputs = self._inputs(rollout, rows)
                value_loss = (self.critic(inputs) - tensor(returns[rows])).square().mean()
                self.learners["critic"].step(value_loss)
                logged["ppo/value_loss"].append(value_loss.item())
                if actor_rate_share:
                    new = decide(actor, inputs, (old.actions[rows], old.log_paces[rows]))
                    log_ratio = new.log_probabilities - old.log_probabilities[rows]
                    metrics.setdefault("ppo/first_log_ratio", log_ratio.detach().abs().max().item())
                    loss = actor_loss(
                        log_ratio,
                        tensor(advantages[rows]),
                        entropy(actor),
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
