"""Collect: run the scripted demonstrator, and store its successes as a LeRobot dataset."""

from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from pacact_engine.algorithms.episode_log import EpisodeLog, batch_size, open_writer
from pacact_engine.core.errors import PacactError, UnstableError
from pacact_engine.core.features import Array
from pacact_engine.data.frames import caching
from pacact_engine.data.writer import Episode, Written
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context, cache_budget_bytes
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task, make_task


def _demonstrate(task: Task, seeds: Array, demos: Demos, horizon: int, context: Context) -> list[Episode]:
    ids = np.arange(len(seeds))
    task.reset(ids, seeds)
    script, log = task.demonstrator(seeds, demos), EpisodeLog()
    succeeded, faults = list[int](), 0
    for now in range(horizon):
        observation = task.observe(ids) | task.unseen(ids)
        recorded, executed, finished = script(ids, now)
        step = task.step(ids, executed)
        log.add(ids, observation, recorded, step)
        succeeded += list(ids[step.success & ~step.fault])
        faults += int(step.fault.sum())
        context.tick()
        if not len(ids := ids[~(step.success | step.fault | finished)]):
            break
    if faults == len(seeds) > 1:
        raise UnstableError(faults, len(seeds))
    return list(map(log.episode, sorted(succeeded)))


def _check_declared(task: Task, job: StageJob) -> None:
    """The planner trusts a task's description, which a lab writes by hand."""
    only, info = np.zeros(1, np.int64), TASKS[job.task]
    task.reset(only, only)
    shown = {key: values.shape[1:] for key, values in task.observe(only).items()}
    if (shown, len(task.action_names)) != (info.observed(job.recipe.scene), info.action_size):
        raise PacactError(
            f"The task {job.task} is described wrongly. It has inputs={shown} and action_size={len(task.action_names)}."
        )


def run(job: StageJob, context: Context) -> dict[str, Any]:
    demos, info = job.recipe.demos, TASKS[job.task]
    batch = batch_size(job, demos.episodes)
    task = make_task(job.task, batch, job.recipe, training=True)
    saved = context.restore() or {"attempts": 0, "written": {}}
    attempts, written = saved["attempts"], Written(**saved["written"])
    writer = open_writer(job, context, task, written)
    _check_declared(task, job)

    def state() -> dict[str, Any]:
        return {"attempts": attempts, "written": asdict(written)}

    cameras = [key for key, shape in info.observed(job.recipe.scene).items() if len(shape) == 3]
    with caching(writer.root, context.cache, cache_budget_bytes()) as cache:
        while written.episodes < demos.episodes:
            count = min(batch, demos.episodes - written.episodes, demos.max_attempts - attempts)
            if not count:
                raise PacactError(
                    f"The demonstrator succeeded in only {written.episodes} of {attempts} attempts. "
                    + ("Lower demos.noise_xy_mm or demos.noise_z_mm." if info.arm else "Mend its script.")
                )
            seeds = demos.first_seed + attempts + np.arange(count)
            attempts += count
            if episodes := _demonstrate(task, seeds, demos, info.horizon, context):
                writer.append(episodes)
                for episode, camera in product(episodes, cameras):
                    cache(camera, episode[camera])
            context.log(f"Kept {written.episodes} of {attempts} demonstrations")
            context.progress(written.episodes, demos.episodes, state)
    return {"episodes": written.episodes, "frames": written.frames, "attempts": attempts}
