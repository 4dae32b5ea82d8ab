"""Chunks to single actions: the queue and the temporal ensemble of each environment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacact_engine.core.features import Array, Observation
from pacact_engine.policies.limit_fitting import ActionExtent
from pacact_engine.policies.limiting import limit_actions
from pacact_engine.policies.limits import Limits
from pacact_engine.policies.policy import Policy


class Controller:
    """Drives one episode for each of `seeds`. It asks the policy every `executed_steps`, and queues its actions."""

    def __init__(self, policy: Policy, seeds: Array) -> None:
        self._policy = policy
        self.seeds = seeds
        self.faults: list[str] = []
        """The causes of policy faults, for a driver that knows any."""
        self.limits: Limits | None = None
        """If set, each chunk is held to them, as in a test and on a robot."""
        self.extent: ActionExtent | None = None
        """If set, it is shown each chunk, as in validation, from which the limits come."""
        config, count = policy.config, len(seeds)
        self._decay = config.ensemble_decay
        self._replan_steps = config.executed_steps
        self._ahead = config.predicted_steps
        self._step = np.zeros(count, np.int64)
        # Rings over the coming control steps.
        self._total = np.zeros((count, self._ahead, config.action_size))
        self._weight = np.zeros((count, self._ahead))
        self._votes = np.zeros((count, self._ahead))

    def tables(self) -> dict[str, Any]:
        """Return what a test is to store beside the episodes."""
        return {}

    def reset(self, ids: Array) -> None:
        """Start new episodes."""
        for values in (self._step, self._total, self._weight, self._votes):
            values[ids] = 0

    def _turns(self, ids: Array) -> Array:
        return self._step[ids] // self._replan_steps

    def _predict(self, ids: Array, observation: Observation) -> Array:
        return self._policy.predict(observation, self._ahead, self._turns(ids))

    def _next_chunks(self, ids: Array, observation: Observation) -> Array:
        chunks = self._predict(ids, observation)
        if self.extent:
            self.extent.add(chunks, observation)
        if self.limits:
            chunks = limit_actions(self._policy.config, self.limits, chunks, observation)
        return chunks

    def act(self, ids: Array, observe: Callable[[Array], Observation]) -> Array:
        """Return the next (n, d) actions. `observe` is called only for the environments that are due to replan."""
        due = ids[self._step[ids] % self._replan_steps == 0]
        if len(due):
            chunks = self._next_chunks(due, observe(due))
            slots = due[:, None], (self._step[due, None] + np.arange(self._ahead)) % self._ahead
            # The oldest prediction for an instant has i = 0 in exp(-decay * i).
            weight = np.exp(-(self._decay or 0.0) * self._votes[slots])
            self._total[slots] += weight[..., None] * chunks
            self._weight[slots] += weight
            self._votes[slots] += 1
        now = ids, self._step[ids] % self._ahead
        actions = self._total[now] / self._weight[now][:, None]
        for values in (self._total, self._weight, self._votes):
            values[now] = 0
        self._step[ids] += 1
        return actions
