"""Collect: run the scripted demonstrator, and store its successes as a LeRobot dataset."""

from itertools import product
from typing import Any

import numpy as np

from pacact_engine.algorithms.episode_log import EpisodeLog, Gathering, batch_size
from pacact_engine.core.errors import PacactError, UnstableError
from pacact_engine.core.features import TRUE_STATE, Array, Observation
from pacact_engine.data.frames import caching
from pacact_engine.data.writer import Episode
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context, cache_budget_bytes
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.building import check_declared, make_task
from pacact_engine.tasks.rollout import Observe, Transition, rollout


class _Script:
    """Drives by the demonstrator, and holds what is to be recorded of the latest step."""

    observation: Observation
    clean_actions: Array
    is_last: Array

    def __init__(self, task: Task, info: TaskInfo, seeds: Array, demos: Demos) -> None:
        self._task = task
        self._has_true_state = info.has_true_state
        self._demonstrator = task.demonstrator(seeds, demos)
        self._now = 0

    def act(self, ids: Array, observe: Observe) -> Array:
        self.observation = observe(ids) | self._task.unseen(ids)
        if self._has_true_state:
            self.observation[TRUE_STATE] = self._task.true_state(ids)
        self.clean_actions, noisy_actions, self.is_last = self._demonstrator(ids, self._now)
        self._now += 1
        return noisy_actions

    def stops(self, transition: Transition) -> Array:
        return transition.step.ended | self.is_last


def _demonstrate(task: Task, info: TaskInfo, seeds: Array, demos: Demos, context: Context) -> list[Episode]:
    ids = np.arange(len(seeds))
    task.reset(ids, seeds)
    script, log = _Script(task, info, seeds, demos), EpisodeLog()
    succeeded, faults = list[int](), 0
    for _, playing, _, step in rollout(task, script, ids, info.horizon, script.stops):
        log.add(playing, script.observation, script.clean_actions, step)
        succeeded += list(playing[step.success & ~step.fault])
        faults += int(step.fault.sum())
        context.tick()
    if faults == len(seeds) > 1:
        raise UnstableError(faults, len(seeds))
    return [log.episode(index) for index in sorted(succeeded)]


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Try episodes until enough have succeeded."""
    demos, info = job.recipe.demos, TASKS[job.task]
    batch = batch_size(job, demos.episodes)
    task = make_task(job.task, batch, job.recipe, training=True)
    check_declared(task, job.task, job.recipe)
    gathering = Gathering(job, context, task)
    written = gathering.written
    cameras = [key for key, shape in info.observed(job.recipe.scene).items() if len(shape) == 3]
    with caching(gathering.writer.root, context.cache, cache_budget_bytes()) as cache:
        while written.episodes < demos.episodes:
            count = min(batch, demos.episodes - written.episodes, demos.max_attempts - gathering.attempts)
            if not count:
                has_noise = "demos.noise_xy_mm" in info.implements
                raise PacactError(
                    f"The demonstrator succeeded in only {written.episodes} of {gathering.attempts} attempts. "
                    + ("Lower demos.noise_xy_mm or demos.noise_z_mm." if has_noise else "Mend its script.")
                )
            if episodes := _demonstrate(
                task, info, gathering.next_seeds(demos.first_seed, count), demos, context
            ):
                gathering.writer.append(episodes)
                for episode, camera in product(episodes, cameras):
                    cache(camera, episode[camera])
            context.log(f"Kept {written.episodes} of {gathering.attempts} demonstrations")
            context.progress(written.episodes, demos.episodes, gathering.state_dict)
    return gathering.result()
