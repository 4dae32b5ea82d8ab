"""A camera's frames in order, from video or from images inside Parquet files."""

import io
from collections.abc import Iterator

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.core.files import reading
from pacact_engine.data import video
from pacact_engine.data.dataset import Clip, Dataset


def _embedded(clip: Clip, camera: str) -> Iterator[Array]:
    with reading(clip.path), pq.ParquetFile(clip.path) as file:
        ends = np.cumsum([file.metadata.row_group(index).num_rows for index in range(file.num_row_groups)])
        group = int(np.searchsorted(ends, clip.first_frame, "right"))
        row, end = ends[group - 1] if group else 0, clip.first_frame + clip.length
        for batch in file.iter_batches(16, range(group, len(ends)), [camera], use_threads=False):
            for cell in batch[camera]:
                if row >= clip.first_frame:
                    with Image.open(io.BytesIO(cell["bytes"].as_py()), formats=("PNG", "JPEG")) as image:
                        yield np.asarray(image.convert("RGB"))
                if (row := row + 1) == end:
                    return
        raise ValueError(f"it has no row {row}")


def read_clip(dataset: Dataset, camera: str, clip: Clip) -> Iterator[Array]:
    """Each (height, width, 3) uint8."""
    feature = dataset.features[camera]
    for frame in video.decode(*clip, dataset.fps) if feature.dtype == "video" else _embedded(clip, camera):
        if frame.shape != feature.shape:
            raise PacactError(
                f"{clip.path} holds frames of {frame.shape[:2]}, and {camera} is {feature.shape[:2]}"
            )
        yield frame


def read_all(dataset: Dataset, camera: str) -> Iterator[Array]:
    """Episodes that follow each other in a file are read in one pass."""
    runs: list[Clip] = []
    for clip in dataset.clips(camera):
        if runs and (clip.path, clip.first_frame) == (runs[-1].path, runs[-1].first_frame + runs[-1].length):
            runs[-1] = runs[-1]._replace(length=runs[-1].length + clip.length)
        else:
            runs.append(clip)
    for run in runs:
        yield from read_clip(dataset, camera, run)
