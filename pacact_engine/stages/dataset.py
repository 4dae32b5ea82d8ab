"""Import a dataset: read every row and frame of it, and only then keep a copy."""

import shutil
from collections import deque
from itertools import islice
from typing import Any

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION
from pacact_engine.core.files import named_from, visible_files
from pacact_engine.core.layout import DATASET
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_all
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context


def _check_rows(dataset: Dataset) -> None:
    listed = np.repeat([episode["episode_index"] for episode in dataset.episodes], dataset.lengths)
    for key in ("episode_index", *dataset.signals):
        first = 0
        for path, values in dataset.by_file(key):
            episodes, first = listed[first : first + len(values)], first + len(values)
            if key == "episode_index" and (values[:, 0] != episodes).any():
                raise PacactError(
                    f"{path} does not hold the episodes that the metadata lists for it, in their order"
                )
            broken = np.flatnonzero(~np.isfinite(values.astype(np.float32)).all(axis=1))
            if len(broken) and key in (ACTION, *dataset.inputs):
                where = f"episode {episodes[broken[0]]}, frame {(episodes[: broken[0]] == episodes[broken[0]]).sum()}"
                raise PacactError(f"{path}: {key} is NaN or infinite in {where}")


def run(job: StageJob, context: Context) -> dict[str, Any]:
    with named_from(context.input):
        dataset = Dataset(context.input)
        _check_rows(dataset)
        episodes, frames = len(dataset.lengths), int(dataset.lengths.sum())
        for index, camera in enumerate(dataset.cameras):
            images = read_all(dataset, camera)
            for done, length in enumerate(dataset.lengths):
                deque(islice(images, length), 0)
                context.progress((index * episodes + done) // len(dataset.cameras), episodes, dict)
    used = {clip.path for key in (None, *dataset.cameras) for clip in dataset.clips(key)}
    for path in used | set(visible_files(context.input / "meta")):
        copy = context.folder / DATASET / path.relative_to(context.input)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        context.tick()
    context.progress(episodes, episodes, dict)
    return {"episodes": episodes, "frames": frames}
