"""Preview: one episode of a dataset as a video that any browser plays, with its cameras side by side."""

from typing import Any

import numpy as np
from PIL import Image

from pacact_engine.core.features import Array
from pacact_engine.core.files import atomic
from pacact_engine.core.layout import DATASET, PREVIEW
from pacact_engine.data import video
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_clip
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context

_HEIGHT_PX = 240


def run(job: StageJob, context: Context) -> dict[str, Any]:
    dataset = Dataset(context.input / DATASET)
    shapes = [dataset.features[camera].shape for camera in dataset.cameras]
    widths = [2 * max(1, round(_HEIGHT_PX * width / height / 2)) for height, width, _ in shapes]

    def joined(views: tuple[Array, ...]) -> Array:
        context.tick()
        pairs = zip(views, widths, strict=True)
        return np.hstack(
            [
                np.asarray(Image.fromarray(one).resize((w, _HEIGHT_PX), Image.Resampling.BOX))
                for one, w in pairs
            ]
        )

    clips = [read_clip(dataset, key, dataset.clips(key)[job.arguments["episode"]]) for key in dataset.cameras]
    with atomic(context.folder / PREVIEW) as scratch:
        frames = map(joined, zip(*clips, strict=True))
        video.encode(scratch, frames, (_HEIGHT_PX, sum(widths)), dataset.fps, lossless=False)
    return {}
