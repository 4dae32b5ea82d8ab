"""How much each camera's picture changes from frame to frame, which tells a frozen camera."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_all

CAMERA_CHANGES = "camera_changes.parquet"
"""In a job's folder: a column for each camera, and a row for each frame."""

_BLOCKS = 16
_SAMPLES_PER_BLOCK = 4


def _thumbnail(frame: Array) -> Array:
    """Return the mean of each block of a grid. Means hide the noise of the sensor and of the codec."""
    samples = _BLOCKS * _SAMPLES_PER_BLOCK
    rows, columns = (np.arange(samples) * size // samples for size in frame.shape[:2])
    picked = frame.take(rows, axis=0).take(columns, axis=1)
    across = picked.reshape(_BLOCKS, _SAMPLES_PER_BLOCK, -1).sum(axis=1, dtype=np.float32)
    return across.reshape(_BLOCKS, _BLOCKS, _SAMPLES_PER_BLOCK, -1).sum(axis=2) / _SAMPLES_PER_BLOCK**2


def camera_changes(dataset: Dataset, progress: Callable[[int], None]) -> dict[str, Array]:
    """Decode every frame, and return by camera each frame's largest change of a block. An episode's first has 0.

    `progress` is given the episodes that are done, counting all cameras.
    """
    changes = {}
    for index, camera in enumerate(dataset.cameras):
        frames = read_all(dataset, camera)
        by_episode = []
        for done, length in enumerate(dataset.lengths):
            thumbnails = np.stack(list(map(_thumbnail, islice(frames, length))))
            by_episode.append(np.abs(np.diff(thumbnails, axis=0, prepend=thumbnails[:1])).max(axis=(1, 2, 3)))
            progress((index * len(dataset.lengths) + done) // len(dataset.cameras))
        changes[camera] = np.concatenate(by_episode)
    return changes
