"""The reward: the task's own terms, and the weighted terms of the group `reward`."""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.spec.catalog import REWARDS
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.base import Step, Task
from pacact_engine.tasks.wrappers.base import Wrapper
from pacact_engine.tasks.wrappers.checks import check_shape

SPARSE_SUCCESS_REWARD = 12.0


class Rewarded(Wrapper):
    """Adds each term whose weight is not 0 to a step's `reward_terms`."""

    def __init__(self, inner: Task, info: TaskInfo, settings: Any) -> None:
        """`settings` is the group `reward`."""
        super().__init__(inner)
        self._settings = settings
        self._terms = {
            name: resolve_name(term.term)
            for name, term in REWARDS.items()
            if getattr(settings, name) and set(term.signals) <= info.signal_names
        }

    def _term(self, name: str, step: Step) -> Array:
        """Return a term before its weight. It is 0 where the simulation failed."""
        values = self._terms[name](step, self._settings)
        check_shape(f"The reward term {name}", values, step.success.shape)
        if np.isfinite(values).all():
            return values
        if not np.isfinite(values[~step.fault]).all():
            raise PacactError(f"The reward term {name} gave NaN or infinity.")
        return np.where(step.fault, 0, values)

    def step(self, ids: Array, actions: Array) -> Step:
        step = self.inner.step(ids, actions)
        if self._settings.sparse:
            step.reward_terms = {"success": SPARSE_SUCCESS_REWARD * step.success}
            return step
        terms = dict(step.reward_terms)
        for name in self._terms:
            terms[name] = terms.get(name, 0) + getattr(self._settings, name) * self._term(name, step)
        step.reward_terms = terms
        return step
