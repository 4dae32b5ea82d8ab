"""Trace the demonstrations: find their paths in the frame of the task's drawing, for the replay's band.

A dataset holds neither its episodes' seeds nor where the part lay, so the simulator has to supply them.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pacact_engine.analysis.replay import is_centred_on_part
from pacact_engine.core.features import STATE, Array
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import DATASET, RESULT
from pacact_engine.data.dataset import Dataset
from pacact_engine.planning.plan import StageJob
from pacact_engine.robots.chain import Chain
from pacact_engine.robots.kinematics import Arm
from pacact_engine.runtime.context import Context
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.rollout import Observe, Transition, rollout

_MAX_DEMOS = 50
_MAX_POINTS = 200
_ONLY = np.zeros(1, np.int64)


class _Demo(NamedTuple):
    tip_m: Array
    """The path, (steps, 3)."""
    part_m: Array | None
    """Where the part was placed, (1, 3)."""


def _stored(task: Task, arm: Arm | Chain, dataset: Dataset, seeds: Iterator[int] | None) -> Iterator[_Demo]:
    """Yield the paths that the stored joint angles give.

    Episodes are stored in the order of their `seeds`, less the failed attempts. So an episode's seed is the next
    one at which the arm starts as it did.
    """
    for index in range(len(dataset.episodes)):
        joints = dataset.episode(index, STATE)
        if seeds is None:
            yield _Demo(arm.tip(joints), None)
            continue
        for seed in seeds:
            task.reset(_ONLY, np.array([seed]))
            if np.allclose(task.sense(_ONLY)[STATE][0], joints[0], rtol=0, atol=1e-6):
                yield _Demo(arm.tip(joints), task.part_m(_ONLY))
                break


class _Script:
    """Drives one episode by the demonstrator."""

    def __init__(self, task: Task, seed: int, demos: Demos) -> None:
        self._demonstrator = task.demonstrator(np.array([seed]), demos)
        self._now = 0

    def act(self, ids: Array, observe: Observe) -> Array:
        _, executed, self._is_last = self._demonstrator(ids, self._now)
        self._now += 1
        return executed

    def stops(self, transition: Transition) -> Array:
        return transition.step.ended | self._is_last


def _played_again(task: Task, demos: Demos, horizon: int, seeds: Iterator[int]) -> Iterator[_Demo]:
    """Yield the paths of the demonstrator's successes, which follow from their seeds alone."""
    for seed in seeds:
        task.reset(_ONLY, np.array([seed]))
        script = _Script(task, seed, demos)
        steps = [transition.step for transition in rollout(task, script, _ONLY, horizon, script.stops)]
        tips_m = [step.tip_m for step in steps if step.tip_m is not None]
        if tips_m and steps[-1].success[0] and not steps[-1].fault[0]:
            yield _Demo(np.concatenate(tips_m), task.part_m(_ONLY))


def _demos(job: StageJob, context: Context) -> Iterator[_Demo]:
    info, demos = TASKS[job.task], job.recipe.demos
    without_opengl = job.recipe.scene.model_copy(update={"renderer": "rays"})
    task = make_task(job.task, 1, job.recipe.model_copy(update={"scene": without_opengl}), training=True)
    attempts = read_json(context.input / RESULT).get("attempts", 0)
    seeds = iter(range(demos.first_seed, demos.first_seed + attempts))
    if info.arm and (context.input / DATASET).exists():
        dataset = Dataset(context.input / DATASET)
        return _stored(task, info.arm, dataset, seeds if is_centred_on_part(job.task) else None)
    return _played_again(task, demos, info.horizon, seeds)


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Return the first demonstrations' paths from above, each as a list of (x, y) in mm."""
    paths_mm = []
    for _, (tip_m, part_m) in zip(range(_MAX_DEMOS), _demos(job, context), strict=False):
        origin_m = part_m if part_m is not None and is_centred_on_part(job.task) else 0
        kept = np.linspace(0, len(tip_m) - 1, min(len(tip_m), _MAX_POINTS)).round().astype(int)
        paths_mm.append((1e3 * (tip_m - origin_m))[kept, :2].round(2).tolist())
        context.tick()
    return {"paths_mm": paths_mm}
