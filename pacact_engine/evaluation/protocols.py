"""The evaluation protocols: a policy's mean actions, on episodes fixed by their seeds.

`completion` ends on success or at the task's horizon. `force` always takes 300 readings, lifting the tool
clear after a success. Up to success the two are the same episode, so one simulation serves both.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pacact_engine.analysis.episodes import Episodes
from pacact_engine.core.features import Array
from pacact_engine.evaluation.recording import NEVER, Recording
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.rollout import Driver, Observe, Transition, rollout

FORCE_STEPS = 300


class _RetreatingAfterSuccess:
    """Lets the task lift the tool clear in the episodes that have succeeded, if it knows how."""

    def __init__(self, driver: Driver, task: Task, recording: Recording) -> None:
        self._driver = driver
        self._task = task
        self._recording = recording

    def act(self, ids: Array, observe: Observe) -> Array:
        observe = self._recording.watching(observe)
        succeeded = self._recording.success_at[ids] != NEVER
        retreat = self._task.retreat(ids[succeeded]) if succeeded.any() else None
        if retreat is None:
            return self._driver.act(ids, observe)
        actions = np.empty((len(ids), retreat.shape[1]))
        actions[succeeded] = retreat
        actions[~succeeded] = self._driver.act(ids[~succeeded], observe)
        return actions


def run_protocols(
    task: Task,
    info: TaskInfo,
    driver: Driver,
    seeds: Array,
    protocols: Sequence[str],
    horizon: int,
    tick: Callable[[], None] = lambda: None,
) -> dict[str, Episodes]:
    """Play one episode for each seed, in the task's first environments. `tick` is called after each step."""
    horizons = {
        name: horizon if name == "completion" else min(FORCE_STEPS, info.horizon) for name in protocols
    }
    longest = max(horizons.values())
    ids = np.arange(len(seeds))
    task.reset(ids, seeds)
    recording = Recording(task, info, seeds, longest)

    def stops(transition: Transition) -> Array:
        step = transition.step
        has_all_readings = transition.now + 1 >= horizons.get("force", 0)
        is_finished = (recording.success_at[transition.ids] != NEVER) & has_all_readings
        return is_finished | step.fault | ((step.terminated | step.truncated) & ~step.success)

    acting = _RetreatingAfterSuccess(driver, task, recording)
    for transition in rollout(task, acting, ids, longest, stops, recording.add_policy_fault):
        recording.add(transition)
        tick()
    return {name: recording.cut(limit, name == "completion") for name, limit in horizons.items()}
