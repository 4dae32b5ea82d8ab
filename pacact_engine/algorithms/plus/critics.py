"""PAC-ACT+'s two critics, which are small and see no images.

The value critic V(s) is fitted to GAE's returns over the latest iterations. The advantage critic A(s, a) is fitted
to r + gamma^c V(s') - V(s) over many more, since that target does not depend on the policy that chose a. It can
score chunks that were never played, so one observation tells the actor which way to move.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.algorithms.collector import Outcomes
from pacact_engine.algorithms.optimiser import Optimiser
from pacact_engine.algorithms.plus.replay import Replay
from pacact_engine.algorithms.plus.settings import Plus
from pacact_engine.algorithms.ppo.advantages import chunk_advantages, explained_variance
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.core.features import Array

_VALUE_ITERATIONS = 8
_ADVANTAGE_ITERATIONS = 40
_BATCH = 256
_VARIANCE_FLOOR = 0.01
_LEAST_REWARD_SPREAD = 0.5
"""Smaller rewards are magnified to this standard deviation, or the noise of fitting would hide them."""


class Critic(nn.Module):
    """An MLP on whitened inputs.

    Places along a chunk are almost collinear, and what matters is their small differences. Whitening brings those
    to the scale of the rest.
    """

    centre: Tensor
    whitening: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("whitening", torch.eye(size))
        self.layers = nn.Sequential(
            nn.Linear(size, width),
            nn.LayerNorm(width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 1),
            nn.Flatten(-2),
        )

    def whiten_for(self, inputs: Tensor) -> None:
        """Decorrelate (n, size) inputs like these. A direction in which they hardly vary is magnified only so far."""
        self.centre.copy_(inputs.mean(dim=0))
        centred = (inputs - self.centre).double()
        variances, directions = torch.linalg.eigh(centred.T @ centred / len(inputs))
        self.whitening.copy_(directions / (variances.clamp(min=0) + _VARIANCE_FLOOR).sqrt())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers((inputs - self.centre) @ self.whitening)


class Critics:
    """Both critics, and the transitions that they are fitted to."""

    def __init__(
        self, state_size: int, action_size: int, shared: Posttrain, plus: Plus, device: torch.device
    ) -> None:
        self._shared = shared
        self._updates = plus.critic_updates
        self._value_lambda = plus.value_lambda
        self._reward_gain = 1.0
        self._device = device
        self.value = Critic(state_size, 128).to(device)
        self.advantage = Critic(state_size + action_size, 192).to(device)
        self._rollout = shared.environments * shared.rollout_chunks
        self._transitions = Replay(_ADVANTAGE_ITERATIONS * self._rollout)
        self._optimisers = {
            critic: Optimiser(critic, plus.critic_learning_rate, shared.max_grad_norm)
            for critic in (self.value, self.advantage)
        }

    def add(self, states: Array, actions: Array, next_states: Array, outcomes: Outcomes) -> None:
        """Add one iteration's decisions. `actions` are as `ChunkNoise.features` describes them."""
        flat = {name: values.ravel() for name, values in outcomes._asdict().items()}
        self._transitions.add(flat | {"states": states, "actions": actions, "next_states": next_states})

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)

    def _inputs(self, rows: dict[str, Array]) -> Tensor:
        return self._tensor(np.hstack([rows["states"], rows["actions"]]))

    def whiten(self) -> None:
        """Fit both critics' whitening, and the rewards' scale, to the transitions so far. Call it before they learn."""
        rows = self._transitions.latest()
        if spread := float(rows["rewards"].std()):
            self._reward_gain = max(1.0, _LEAST_REWARD_SPREAD / spread)
        self.value.whiten_for(self._tensor(rows["states"]))
        self.advantage.whiten_for(self._inputs(rows))

    @torch.no_grad()
    def _advantages(self, rows: dict[str, Array], gae_lambda: float) -> tuple[Array, Array]:
        """Return GAE's advantages and the values. With a lambda of 0, an advantage is the one-step residual."""
        values, next_values = (
            self.value(self._tensor(rows[name])).cpu().numpy() for name in ("states", "next_states")
        )
        rewards = self._reward_gain * rows["rewards"]
        columns = rewards, values, next_values, rows["executed"], rows["terminal"], rows["ended"]
        rewards, by_environment, next_values, executed, terminal, ended = (
            column.reshape(-1, self._shared.environments) for column in columns
        )
        advantages = chunk_advantages(
            rewards, by_environment, next_values, executed, terminal, ended, self._shared.gamma, gae_lambda
        )
        return advantages.ravel(), values

    def _regress(
        self, critic: Critic, inputs: Tensor, targets: Array, batches: Array, rate_share: float
    ) -> None:
        wanted = self._tensor(targets)
        for rows in torch.as_tensor(batches, device=self._device):
            loss = functional.smooth_l1_loss(critic(inputs[rows]), wanted[rows], beta=2.0)
            self._optimisers[critic].step(loss, rate_share)

    def fit(self, rng: np.random.Generator, rate_share: float) -> dict[str, float]:
        """Fit both critics, and return how well each foresaw the newest iteration before it was fitted to it."""
        newest = slice(-self._rollout, None)
        metrics: dict[str, float] = {}
        rows = self._transitions.latest(_VALUE_ITERATIONS * self._rollout)
        states = self._tensor(rows["states"])
        for _ in range(2):
            advantages, values = self._advantages(rows, self._value_lambda)
            returns = advantages + values
            metrics.setdefault("ppo/explained_variance", explained_variance(values[newest], returns[newest]))
            batches = rng.integers(len(returns), size=(max(1, self._updates // 4), _BATCH))
            self._regress(self.value, states, returns, batches, rate_share)

        rows = self._transitions.latest()
        inputs = self._inputs(rows)
        residuals, _ = self._advantages(rows, 0.0)
        with torch.no_grad():
            foreseen = self.advantage(inputs[newest]).cpu().numpy()
        metrics["ppo/explained_advantage"] = explained_variance(foreseen, residuals[newest])
        batches = rng.integers(len(residuals), size=(self._updates, _BATCH))
        self._regress(self.advantage, inputs, residuals, batches, rate_share)
        return metrics

    @torch.no_grad()
    def score(self, states: Tensor, actions: Tensor) -> Tensor:
        """Return the (n, k) advantages of k chunks, (n, k, features), in each of n states."""
        return self.advantage(torch.cat([states[:, None].expand(-1, actions.shape[1], -1), actions], dim=-1))

    def state_dict(self) -> dict[str, Any]:
        """Return the weights, the optimisers' moments and the transitions."""
        return {
            "reward_gain": self._reward_gain,
            "value": self._optimisers[self.value].state_dict(),
            "advantage": self._optimisers[self.advantage].state_dict(),
            "transitions": self._transitions.state_dict(),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state."""
        self._optimisers[self.value].load_state_dict(saved["value"])
        self._optimisers[self.advantage].load_state_dict(saved["advantage"])
        self._reward_gain = saved["reward_gain"]
        self._transitions.load_state_dict(saved["transitions"])
