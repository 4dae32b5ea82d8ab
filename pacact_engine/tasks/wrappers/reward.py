"""The reward: the task's own terms, and the weighted terms of the group `reward`."""

from pkgutil import resolve_name
from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.spec.catalog import REWARDS
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.base import Step, Task
from pacact_engine.tasks.wrappers.base import Wrapper

SPARSE_SUCCESS_REWARD = 12.0


class Rewarded(Wrapper):
    """Adds each term whose weight is not 0 to a step's `reward_terms`."""

    def __init__(self, inner: Task, info: TaskInfo, settings: Any) -> None:
        """`settings` is the group `reward`."""
        super().__init__(inner)
        self._info = info
        self._settings = settings
        self._terms = {
            name: resolve_name(term.term)
            for name, term in REWARDS.items()
            if getattr(settings, name) and set(term.signals) <= info.signal_names
        }

    def _check_signals(self, step: Step) -> None:
        if set(step.signals) != set(self._info.signals):
            raise PacactError(
                f"The task declares the signals {sorted(self._info.signals)}, and its step gave {sorted(step.signals)}."
            )
        if self._info.has_force and step.force_n is None:
            raise PacactError(
                "The task's step gave no force_n. If it measures none, declare has_force=False."
            )

    def step(self, ids: Array, actions: Array) -> Step:
        step = self.inner.step(ids, actions)
        self._check_signals(step)
        if self._settings.sparse:
            step.reward_terms = {"success": SPARSE_SUCCESS_REWARD * step.success}
            return step
        terms = dict(step.reward_terms)
        for name, term in self._terms.items():
            terms[name] = terms.get(name, 0) + getattr(self._settings, name) * term(step, self._settings)
        step.reward_terms = terms
        return step
