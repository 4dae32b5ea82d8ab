"""Preview: one episode of a dataset as a video that any browser plays, with its cameras side by side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from pacact_engine.core.features import Array, is_depth
from pacact_engine.core.files import atomic
from pacact_engine.core.layout import DATASET, PREVIEW
from pacact_engine.data import depth, video
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_clip
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context

_HEIGHT_PX = 240
_DEPTH_SAMPLES_PER_FRAME = 100


def _depth_range_mm(frames: Iterator[Array]) -> tuple[float, float]:
    """Return the range of an episode's readings, less the outliers that depth cameras give."""
    rng = np.random.default_rng(0)
    samples = np.concatenate([rng.choice(frame.ravel(), _DEPTH_SAMPLES_PER_FRAME) for frame in frames])
    readings = samples[samples > 0]
    near_mm, far_mm = np.percentile(readings, [1, 99]) if len(readings) else (0, 0)
    return near_mm, far_mm


def _views(dataset: Dataset, camera: str, episode: int, width_px: int) -> Iterator[Array]:
    """Yield a camera's frames as RGB, at the preview's height."""
    clip = dataset.clips(camera)[episode]
    frames = read_clip(dataset, camera, clip)
    if is_depth(dataset.features[camera].shape):
        near_mm, far_mm = _depth_range_mm(read_clip(dataset, camera, clip))
        frames = (depth.coloured(frame, near_mm, far_mm) for frame in frames)
    for frame in frames:
        yield np.asarray(Image.fromarray(frame).resize((width_px, _HEIGHT_PX), Image.Resampling.BOX))


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Write the video of the episode that the job's arguments name."""
    dataset = Dataset(context.input / DATASET)
    widths_px = {}
    for camera in dataset.cameras:
        height, width, _ = dataset.features[camera].shape
        widths_px[camera] = 2 * max(1, round(_HEIGHT_PX * width / height / 2))  # H.264 needs an even width.

    def side_by_side(views: tuple[Array, ...]) -> Array:
        context.tick()
        return np.hstack(views)

    cameras = [_views(dataset, key, job.arguments["episode"], width) for key, width in widths_px.items()]
    with atomic(context.folder / PREVIEW) as scratch:
        frames = map(side_by_side, zip(*cameras, strict=True))
        video.encode(scratch, frames, (_HEIGHT_PX, sum(widths_px.values())), dataset.fps, lossless=False)
    return {}
