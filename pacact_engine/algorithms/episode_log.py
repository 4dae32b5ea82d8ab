"""Episodes as they are played, on their way into a dataset."""

from collections import defaultdict

import numpy as np

from pacact_engine.core.features import ACTION, STATE, WRENCH, Array, Observation
from pacact_engine.core.layout import DATASET
from pacact_engine.data.writer import DatasetWriter, Episode, Written
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Step, Task

_MAX_BATCH = 50
_BATCH_PIXELS = 400_000
"""Of one camera at one step, over the batch. It bounds the memory that unwritten episodes take."""


def batch_size(job: StageJob, episodes: int) -> int:
    shown = TASKS[job.task].observed(job.recipe.scene).values()
    pixels = max((shape[0] * shape[1] for shape in shown if len(shape) == 3), default=1)
    return min(episodes, _MAX_BATCH, max(1, _BATCH_PIXELS // pixels))


def open_writer(job: StageJob, context: Context, task: Task, written: Written) -> DatasetWriter:
    info = TASKS[job.task]
    names = {STATE: task.joint_names, ACTION: task.action_names, WRENCH: ("fx", "fy", "fz", "tx", "ty", "tz")}
    return DatasetWriter(context.folder / DATASET, info.control_hz, info.summary, names, written)


class EpisodeLog:
    def __init__(self) -> None:
        self._frames: dict[int, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))

    def add(self, ids: Array, observation: Observation, actions: Array, step: Step) -> None:
        outcome = {ACTION: actions.astype(np.float32), "next.reward": step.reward.astype(np.float32)}
        for key, values in (observation | outcome | {"next.done": step.success}).items():
            for index, value in zip(ids, values, strict=True):
                self._frames[index][key].append(value)

    def episode(self, index: int) -> Episode:
        return {key: np.stack(values) for key, values in self._frames[index].items()}
