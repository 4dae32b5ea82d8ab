"""Random access to a dataset's images: decoded once into a memory-mapped cache, or streamed."""

import hashlib
import math
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from pacact_engine.core.features import Array, image_dtype
from pacact_engine.core.files import reading
from pacact_engine.core.hardware import thread_count
from pacact_engine.data import cache
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_all, read_clip
from pacact_engine.data.locating import Clip


class Frames(Protocol):
    """One camera's frames."""

    def __getitem__(self, indices: Array, /) -> Array:
        """Return the (n, height, width, channels) images at (n,) frame indices, counted across episodes."""


class StreamedFrames:
    """Frames that are decoded each time that they are asked for."""

    def __init__(self, dataset: Dataset, camera: str) -> None:
        self._dataset = dataset
        self._camera = camera
        self._starts = np.cumsum(dataset.lengths) - dataset.lengths

    def __getitem__(self, indices: Array) -> Array:
        frames: list[Array] = []
        for index, episode in zip(indices, np.searchsorted(self._starts, indices, "right") - 1, strict=True):
            path, first_frame, _ = self._dataset.clips(self._camera)[episode]
            frame = first_frame + int(index - self._starts[episode])
            frames += read_clip(self._dataset, self._camera, Clip(path, frame, 1))
        return np.stack(frames)


def _shape(dataset: Dataset, camera: str) -> tuple[int, ...]:
    return (int(dataset.lengths.sum()), *dataset.features[camera].shape)


def _decoded_bytes(dataset: Dataset) -> int:
    shapes = [_shape(dataset, camera) for camera in dataset.cameras]
    return sum(math.prod(shape) * image_dtype(shape).itemsize for shape in shapes)


def _entry_name(dataset: Dataset, camera: str) -> str:
    """Hash all that decides a camera's pixels."""
    clips = dataset.clips(camera)
    facts = [dataset.stored_names[camera], dataset.features[camera], [clip[1:] for clip in clips]]
    digest = hashlib.sha256(repr(facts).encode())
    for path in dict.fromkeys(clip.path for clip in clips):
        with reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:24] + cache.SUFFIX


def _cached(entry: Path, dataset: Dataset, camera: str, tick: Callable[[], None]) -> Array:
    shape = _shape(dataset, camera)
    while (frames := cache.mapped(entry, image_dtype(shape), shape)) is None:
        with cache.draft(entry.parent) as draft:
            for frame in read_all(dataset, camera):
                draft.append(frame)
                tick()
            draft.publish(entry)
    return frames


@contextmanager
def caching(root: Path, folder: Path, budget_bytes: int) -> Iterator[Callable[[str, Array], None]]:
    """Cache a lossless dataset while it is written at `root`, so that it needs no decoding later.

    The block is given a function to call with each camera's name and its next frames.
    """
    cache.sweep(folder)
    room_bytes = min(budget_bytes, shutil.disk_usage(folder).free // 2)
    given_bytes = 0
    drafts: dict[str, cache.Draft] = {}
    with ExitStack() as stack:

        def add(camera: str, frames: Array) -> None:
            nonlocal given_bytes
            given_bytes += frames.nbytes
            if given_bytes <= room_bytes:
                if camera not in drafts:
                    drafts[camera] = stack.enter_context(cache.draft(folder))
                drafts[camera].append(frames)

        yield add
        dataset = Dataset(root)
        # After a resume, or past the budget, some frames are missing.
        if given_bytes <= room_bytes and given_bytes == _decoded_bytes(dataset):
            cache.evict(folder, [], budget_bytes - given_bytes)
            for camera in dataset.cameras:
                drafts[camera].publish(folder / _entry_name(dataset, camera))


def open_frames(
    dataset: Dataset, folder: Path, budget_bytes: int, tick: Callable[[], None] = lambda: None
) -> dict[str, Frames]:
    """Return each camera's frames: from the cache in `folder` if they fit the budget, and else streamed.

    Both give the same pixels. `tick` is called after each frame that is decoded into the cache.
    """
    cache.sweep(folder)
    entries = {camera: folder / _entry_name(dataset, camera) for camera in dataset.cameras}
    needed_bytes = _decoded_bytes(dataset)
    is_cached = all(entry.exists() for entry in entries.values())
    if needed_bytes > budget_bytes or (not is_cached and needed_bytes > 0.9 * shutil.disk_usage(folder).free):
        return {camera: StreamedFrames(dataset, camera) for camera in entries}
    cache.evict(folder, entries.values(), budget_bytes - needed_bytes)
    with ThreadPoolExecutor(thread_count()) as pool:
        frames = pool.map(lambda camera: _cached(entries[camera], dataset, camera, tick), entries)
        return dict(zip(entries, frames, strict=True))
