"""A camera's frames in order, from video or from images inside Parquet files."""

from collections.abc import Iterator

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.core.files import reading
from pacact_engine.data import depth, stills, video
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.locating import Clip, joined
from pacact_engine.data.metadata import INFO


def _decode(dataset: Dataset, camera: str, clip: Clip) -> Iterator[Array]:
    feature = dataset.features[camera]
    info = feature.info or {}
    if feature.is_depth_video:
        with reading(dataset.root / INFO):
            for values in video.decode(*clip, dataset.fps, info["video.pix_fmt"]):
                yield depth.from_video(values, info)
    elif camera in dataset.videos:
        yield from video.decode(*clip, dataset.fps)
    else:
        yield from stills.decode(*clip, dataset.stored_names[camera], info.get("depth_unit"))


def read_clip(dataset: Dataset, camera: str, clip: Clip) -> Iterator[Array]:
    """Yield (height, width, 3) uint8 frames, or for a depth camera (height, width, 1) uint16 millimetres."""
    shape = dataset.features[camera].shape
    for frame in _decode(dataset, camera, clip):
        if frame.shape != shape:
            raise PacactError(f"{clip.path} holds frames of {frame.shape}, and {camera} is {shape}")
        yield frame


def read_all(dataset: Dataset, camera: str) -> Iterator[Array]:
    """Yield every frame of a camera, episode after episode."""
    for run in joined(dataset.clips(camera)):
        yield from read_clip(dataset, camera, run)
