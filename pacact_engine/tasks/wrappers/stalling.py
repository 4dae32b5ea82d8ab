"""Ending the episodes that no longer get anywhere."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.base import Step, Task
from pacact_engine.tasks.wrappers.base import Wrapper

_LEAST_GAIN_MM = 0.01
_PENALTY = 2.0
"""Without it, a policy whose steps cost more than they earn would learn to stall."""


class Stalling(Wrapper):
    """Fails an episode after `limit` steps in which the signal `progress_mm` took it no further than it has been."""

    def __init__(self, inner: Task, count: int, limit: int) -> None:
        super().__init__(inner)
        self._limit = limit
        self._behind_mm = np.zeros(count)
        self._stalled_steps = np.zeros(count, np.int64)

    def reset(self, ids: Array, seeds: Array) -> None:
        self.inner.reset(ids, seeds)
        self._behind_mm[ids] = 0
        self._stalled_steps[ids] = 0

    def step(self, ids: Array, actions: Array) -> Step:
        step = self.inner.step(ids, actions)
        behind_mm = self._behind_mm[ids] - step.signal("progress_mm")
        is_furthest = behind_mm < -_LEAST_GAIN_MM
        self._behind_mm[ids] = np.where(is_furthest, 0, behind_mm)
        self._stalled_steps[ids] = np.where(is_furthest, 0, self._stalled_steps[ids] + 1)
        stalled = (self._stalled_steps[ids] >= self._limit) & ~step.success
        step.terminated = step.terminated | stalled
        step.reward_terms = step.reward_terms | {"stall": -_PENALTY * stalled}
        return step

    def arrays(self) -> dict[str, Array]:
        return {"behind": self._behind_mm, "stalled": self._stalled_steps}
