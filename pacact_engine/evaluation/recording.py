"""Every step of a batch of episodes, and the tables that are cut from it."""

import zlib
from typing import Any

import numpy as np

from pacact_engine.analysis.episodes import (
    PART_POSITION,
    POLICY_FAULT,
    POSITION,
    SIMULATOR_FAULT,
    SUCCESS,
    TERMINATED,
    TIME_OUT,
    Columns,
    Episodes,
)
from pacact_engine.core.features import BENCHMARK_SCORE, Array, Observation, split_key
from pacact_engine.spec.drawing import loose_columns
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.base import Step, Task
from pacact_engine.tasks.rollout import Observe, Transition

NEVER = np.iinfo(np.int64).max
_LARGEST = {
    "regions": "regions",
    "coverage": "coverage",
    BENCHMARK_SCORE: BENCHMARK_SCORE,
    "force_n": "max_force_n",
    "peak_force_n": "max_peak_force_n",
}
"""The columns of the steps whose largest value an episode's row has, and its name there."""


def _columns(step: Step, actions: Array, info: TaskInfo) -> Columns:
    """Return what the steps table holds of one control step: only what the task gives."""
    columns: Columns = {}
    if step.tip_m is not None:
        columns |= zip(POSITION, 1e3 * step.tip_m.T, strict=True)
    if info.has_force:
        columns |= {name: step.signal(name).astype(float) for name in ("force_n", "peak_force_n")}
    if step.regions is not None:
        columns["regions"] = step.regions.astype(np.int64)
    if step.coverage is not None:
        columns["coverage"] = step.coverage.astype(float)
    if step.loose_part is not None:
        names = [name for part in range(info.drawing.loose_parts) for name in loose_columns(part + 1)]
        columns |= zip(names, step.loose_part.T, strict=True)
    columns |= {f"action_{index}": values for index, values in enumerate(actions.T)}
    columns |= {"reward": step.reward, "clipped": step.clipped}
    return {name: values.astype(np.float32) for name, values in step.signals.items()} | columns


def images_of(observation: Observation) -> Observation:
    """Return the colour and depth images among a batch's observations."""
    return {key: values for key, values in observation.items() if values.ndim == 4}


def images_crc32(images: Observation, row: int) -> int:
    """Return a checksum of one environment's images, by which a later drawing of them is known to be exact."""
    checksum = 0
    for key in sorted(images):
        checksum = zlib.crc32(images[key][row].tobytes(), checksum)
    return checksum


class Recording:
    """Takes the transitions of one episode in each of a task's first environments."""

    def __init__(self, task: Task, info: TaskInfo, seeds: Array, longest: int) -> None:
        self._task = task
        self._info = info
        self._seeds = seeds
        self._shape = len(seeds), longest
        self._values: Columns = {}
        """Each column, (episodes, steps)."""
        self._poses = np.zeros((*self._shape, task.poses(np.arange(1)).shape[1]), np.float32)
        self._frames_seen = np.zeros(self._shape, np.int16)
        self._images_crc32 = np.zeros(self._shape, np.uint32)
        self._length = np.zeros(len(seeds), np.int64)
        self._cut_short_by = np.full(len(seeds), "", object)
        self.success_at = np.full(len(seeds), NEVER)
        """The number of steps after which each episode had succeeded."""

    def watching(self, observe: Observe) -> Observe:
        """Return an `observe` that also records when a policy is given images, and their checksum."""

        def observe_and_record(ids: Array) -> Observation:
            observation = observe(ids)
            if images := images_of(observation):
                now = ids, self._length[ids]
                self._frames_seen[now] = 1 + max(split_key(key)[1] for key in images)
                self._images_crc32[now] = [images_crc32(images, row) for row in range(len(ids))]
            return observation

        return observe_and_record

    def add(self, transition: Transition) -> None:
        """Record one control step. One in which the simulator failed does not count."""
        now, ids, actions, step = transition
        for name, values in _columns(step, actions, self._info).items():
            if name not in self._values:
                self._values[name] = np.zeros(self._shape, values.dtype)
            self._values[name][ids, now] = values
        self._poses[ids, now] = self._task.poses(ids)
        self._length[ids[~step.fault]] += 1
        succeeded = ids[step.success & ~step.fault]
        self.success_at[succeeded] = np.minimum(self.success_at[succeeded], now + 1)
        self._cut_short_by[ids[step.terminated & ~step.success]] = TERMINATED
        self._cut_short_by[ids[step.fault]] = SIMULATOR_FAULT

    def add_policy_fault(self, ids: Array) -> None:
        """Record that these episodes got an action that is not finite."""
        self._cut_short_by[ids] = POLICY_FAULT

    def _end_reason(self, index: int, planned: int) -> str:
        cause, length = self._cut_short_by[index], self._length[index]
        if cause in (POLICY_FAULT, SIMULATOR_FAULT) and length < planned:
            return cause
        if self.success_at[index] <= planned:
            return SUCCESS
        return TERMINATED if cause == TERMINATED and length <= planned else TIME_OUT

    def _episode(self, index: int, planned: int, horizon: int) -> dict[str, Any]:
        length = min(self._length[index], planned)
        steps = {name: values[index, :length] for name, values in self._values.items()}
        end_reason = self._end_reason(index, planned)
        row: dict[str, Any] = {
            "episode": self._seeds[index],
            "end_reason": end_reason,
            "success": end_reason == SUCCESS,
            "steps": length,
            "counted_steps": self.success_at[index] if end_reason == SUCCESS else horizon,
            "clipped_steps": int(np.sum(steps.get("clipped", 0))),
        }
        row |= {name: steps[column].max(initial=0) for column, name in _LARGEST.items() if column in steps}
        if POSITION[0] in steps:
            on_task = min(length, self.success_at[index])
            path_m = np.column_stack([steps[name][:on_task] for name in POSITION]) / 1e3
            error_mm = self._task.path_error_mm(index, path_m)
            row["frechet_mm"] = np.nan if error_mm is None else error_mm
        if (part_m := self._task.part_m(np.array([index]))) is not None:
            row |= zip(PART_POSITION, 1e3 * part_m[0], strict=True)
        return row

    def cut(self, horizon: int, ends_on_success: bool) -> Episodes:
        """Return the episodes as a protocol with this horizon has them."""
        planned = (
            np.minimum(self.success_at, horizon) if ends_on_success else np.full(len(self._seeds), horizon)
        )
        rows = [self._episode(index, length, horizon) for index, length in enumerate(planned)]
        episodes = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        owner, step = np.nonzero(np.arange(horizon) < episodes["steps"][:, None])
        keys = {"episode": self._seeds[owner], "step": step}
        steps = {name: values[owner, step] for name, values in self._values.items()}
        poses = {f"q{index}": values for index, values in enumerate(self._poses[owner, step].T)}
        looks: Columns = {
            "frames_seen": self._frames_seen[owner, step],
            "images_crc32": self._images_crc32[owner, step],
        }
        return Episodes(episodes, keys | steps, keys | poses | looks)
