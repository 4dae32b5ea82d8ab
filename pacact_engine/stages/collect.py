"""Collect: run the scripted demonstrator, and store its successes as a LeRobot dataset."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from pacact_engine.context import Context
from pacact_engine.data.writer import DatasetWriter, Episode, Written
from pacact_engine.errors import PacactError, UnstableError
from pacact_engine.features import ACTION, STATE, TRUE_STATE, WRENCH, Array
from pacact_engine.layout import DATASET
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.plan import StageJob
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.base import Task, make_task

_MAX_BATCH = 25
_BATCH_PIXELS = 400_000
"""Of one camera at one step, over the batch. It bounds the memory that unwritten episodes take."""


def _demonstrate(task: Task, seeds: Array, demos: Demos, horizon: int, context: Context) -> list[Episode]:
    ids = np.arange(len(seeds))
    task.reset(ids, seeds)
    script = task.demonstrator(seeds, demos)
    frames: list[dict[str, list[Array]]] = [defaultdict(list) for _ in seeds]
    succeeded, faults = list[int](), 0
    for now in range(horizon):
        unseen = {WRENCH: task.wrench[ids].astype(np.float32), TRUE_STATE: task.true_state(ids)}
        observation = task.observe(ids) | unseen
        recorded, executed, finished = script(ids, now)
        step = task.step(ids, executed)
        outcome = {ACTION: recorded, "next.reward": step.reward}
        columns = observation | {key: values.astype(np.float32) for key, values in outcome.items()}
        for key, values in (columns | {"next.done": step.success}).items():
            for index, value in zip(ids, values, strict=True):
                frames[index][key].append(value)
        succeeded += list(ids[step.success & ~step.fault])
        faults += int(step.fault.sum())
        context.tick()
        if not len(ids := ids[~(step.success | step.fault | finished)]):
            break
    if faults == len(seeds) > 1:
        raise UnstableError(faults, len(seeds))
    return [{key: np.stack(values) for key, values in frames[index].items()} for index in sorted(succeeded)]


def run(job: StageJob, context: Context) -> dict[str, Any]:
    demos, info = job.recipe.demos, TASKS[job.task]
    batch = min(demos.episodes, _MAX_BATCH, max(1, _BATCH_PIXELS // job.recipe.scene.image_size_px**2))
    task = make_task(job.task, batch, job.recipe, training=True)
    saved = context.restore() or {"attempts": 0, "written": {}}
    attempts, written = saved["attempts"], Written(**saved["written"])
    names = {STATE: task.joint_names, ACTION: task.action_names, WRENCH: ("fx", "fy", "fz", "tx", "ty", "tz")}
    writer = DatasetWriter(context.folder / DATASET, info.control_hz, info.summary, names, written)

    def state() -> dict[str, Any]:
        return {"attempts": attempts, "written": asdict(written)}

    while written.episodes < demos.episodes:
        count = min(batch, demos.episodes - written.episodes, demos.max_attempts - attempts)
        if not count:
            raise PacactError(
                f"The demonstrator succeeded in only {written.episodes} of {attempts} attempts. "
                "Lower demos.noise_xy_mm or demos.noise_z_mm."
            )
        seeds = demos.first_seed + attempts + np.arange(count)
        attempts += count
        if episodes := _demonstrate(task, seeds, demos, info.horizon, context):
            writer.append(episodes)
        context.log(f"Kept {written.episodes} of {attempts} demonstrations")
        context.progress(written.episodes, demos.episodes, state)
    return {"episodes": written.episodes, "frames": written.frames, "attempts": attempts}
