"""The evaluation protocols: a policy's mean actions, on episodes fixed by their seeds.

`completion` ends on success or at the task's horizon. `force` always takes 300 readings, lifting the tool
clear after a success. Up to success the two are the same episode, so one simulation serves both.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from pacact_engine.analysis.episodes import POLICY_FAULT, SIMULATOR_FAULT, SUCCESS, TIME_OUT, Episodes
from pacact_engine.core.features import Array, Observation
from pacact_engine.tasks.base import Task

FORCE_STEPS = 300
_COLUMNS = ("x_mm", "y_mm", "z_mm", "force_n", "peak_force_n", "regions", "coverage")
_LOOSE_COLUMNS = ("loose_x_mm", "loose_y_mm", "loose_z_mm", "loose_yaw_rad")
_NEVER = np.iinfo(np.int64).max


class Driver(Protocol):
    """A policy at the start of a batch of episodes."""

    def act(self, ids: Array, observe: Callable[[Array], Observation], /) -> Array:
        """The next (n, d) actions. One that is not finite ends its episode as a policy fault."""


class _Recording:
    def __init__(self, task: Task, seeds: Array, longest: int) -> None:
        self.task, self.seeds = task, seeds
        self.columns = (*_COLUMNS, *(_LOOSE_COLUMNS if task.has_loose_part else ()))
        self.values = np.zeros((len(seeds), longest, len(self.columns)))
        self.qpos = np.zeros((len(seeds), longest, task.poses(np.arange(1)).shape[1]), np.float32)
        self.length = np.zeros(len(seeds), np.int64)
        self.success_at = np.full(len(seeds), _NEVER)
        self.fault = np.full(len(seeds), "", object)

    def cut(self, horizon: int, ends_on_success: bool) -> Episodes:
        planned = (
            np.minimum(self.success_at, horizon) if ends_on_success else np.full_like(self.length, horizon)
        )
        lengths = np.minimum(self.length, planned)
        rows = []
        for index, length in enumerate(lengths):
            steps = dict(zip(self.columns, self.values[index, :length].T, strict=True))
            success, faulted = bool(self.success_at[index] <= horizon), length < planned[index]
            on_task = min(length, self.success_at[index])
            part_mm = 1e3 * self.task.part_m(np.array([index]))[0]
            error = self.task.path_error_mm(index, self.values[index, :on_task, :3] / 1e3)
            row: dict[str, Any] = {
                "episode": self.seeds[index],
                "end_reason": self.fault[index] if faulted else SUCCESS if success else TIME_OUT,
                "success": success and not faulted,
                "steps": length,
                "counted_steps": self.success_at[index] if success and not faulted else horizon,
                "regions": int(steps["regions"].max(initial=0)),
                "coverage": steps["coverage"].max(initial=0),
                "max_force_n": steps["force_n"].max(initial=0),
                "max_peak_force_n": steps["peak_force_n"].max(initial=0),
                "frechet_mm": np.nan if error is None else error,
            }
            rows.append(row | {f"part_{axis}_mm": value for axis, value in zip("xyz", part_mm, strict=True)})
        owner, step = np.nonzero(np.arange(horizon) < lengths[:, None])
        steps = dict(zip(self.columns, self.values[owner, step].T, strict=True))
        steps["regions"] = steps["regions"].astype(np.int64)
        episodes = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        keys = {"episode": self.seeds[owner], "step": step}
        poses = {f"q{index}": values for index, values in enumerate(self.qpos[owner, step].T)}
        return Episodes(episodes, keys | steps, keys | poses)


def run_protocols(
    task: Task,
    driver: Driver,
    seeds: Array,
    protocols: Sequence[str],
    horizon: int,
    tick: Callable[[], None] = lambda: None,
) -> dict[str, Episodes]:
    """One episode for each seed, in the task's first environments. `tick` is called after each step."""
    horizons = {name: horizon if name == "completion" else FORCE_STEPS for name in protocols}
    ids = np.arange(len(seeds))
    task.reset(ids, seeds)
    record = _Recording(task, seeds, max(horizons.values()))
    for now in range(max(horizons.values())):
        done = record.success_at[ids] <= now
        actions = np.empty((len(ids), len(task.action_names)))
        actions[done] = task.retreat(ids[done])
        actions[~done] = driver.act(ids[~done], task.observe)
        finite = np.isfinite(actions).all(axis=1)
        record.fault[ids[~finite]] = POLICY_FAULT
        if not len(ids := ids[finite]):
            break
        step = task.step(ids, actions[finite])
        columns = [1e3 * step.tip_m, step.force_n, step.peak_force_n, step.regions, step.coverage]
        record.values[ids, now] = np.column_stack(
            [*columns, *([] if step.loose_part is None else [step.loose_part])]
        )
        record.qpos[ids, now] = task.poses(ids)
        record.fault[ids[step.fault]] = SIMULATOR_FAULT
        ids, success = ids[~step.fault], step.success[~step.fault]
        record.length[ids] += 1
        record.success_at[ids[success]] = np.minimum(record.success_at[ids[success]], now + 1)
        if now + 1 >= horizons.get("force", 0):
            ids = ids[record.success_at[ids] == _NEVER]
        tick()
    return {name: record.cut(limit, name == "completion") for name, limit in horizons.items()}
