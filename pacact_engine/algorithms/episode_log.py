"""Episodes as they are played, on their way into a dataset."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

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
_LEAST_ISOLATED_BATCH = 4
"""Such a task uses one core for each episode."""


def batch_size(job: StageJob, episodes: int) -> int:
    """Return how many of `episodes` to play side by side."""
    shapes = TASKS[job.task].observed(job.recipe.scene).values()
    pixels = max((shape[0] * shape[1] for shape in shapes if len(shape) == 3), default=1)
    least = _LEAST_ISOLATED_BATCH if TASKS[job.task].isolation else 1
    return min(episodes, _MAX_BATCH, max(least, _BATCH_PIXELS // pixels))


class Gathering:
    """A dataset that a job fills by trying episodes, of which it keeps some. It resumes where it was saved."""

    def __init__(self, job: StageJob, context: Context, task: Task) -> None:
        info = TASKS[job.task]
        saved = context.restore() or {"attempts": 0, "written": {}}
        self.attempts: int = saved["attempts"]
        self.written = Written(**saved["written"])
        names = {
            STATE: task.joint_names,
            ACTION: task.action_names,
            WRENCH: ("fx", "fy", "fz", "tx", "ty", "tz"),
        }
        self.writer = DatasetWriter(
            context.folder / DATASET, info.control_hz, info.summary, names, self.written
        )

    def next_seeds(self, first_seed: int, count: int) -> Array:
        """Return the seeds of `count` more attempts."""
        self.attempts += count
        return first_seed + np.arange(self.attempts - count, self.attempts)

    def state_dict(self) -> dict[str, Any]:
        """Return how far the dataset has got."""
        return {"attempts": self.attempts, "written": asdict(self.written)}

    def result(self) -> dict[str, Any]:
        """Return the job's result."""
        return {"episodes": self.written.episodes, "frames": self.written.frames, "attempts": self.attempts}


class EpisodeLog:
    """The frames of a batch of episodes."""

    def __init__(self) -> None:
        self._frames: dict[int, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))

    def add(self, ids: Array, observation: Observation, actions: Array, step: Step) -> None:
        """Add one control step: what was observed before it, its action, and what came of that."""
        outcome = {
            ACTION: actions.astype(np.float32),
            "next.reward": step.reward.astype(np.float32),
            "next.done": step.success,
        }
        for key, values in (observation | outcome).items():
            for index, value in zip(ids, values, strict=True):
                self._frames[index][key].append(value)

    def episode(self, index: int) -> Episode:
        """Return one environment's frames."""
        return {key: np.stack(values) for key, values in self._frames[index].items()}
