"""Random access to a dataset's images: decoded once into a memory-mapped cache, or streamed."""

import hashlib
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from pacact_engine.core.features import Array, Shapes
from pacact_engine.core.files import atomic, reading
from pacact_engine.core.hardware import thread_count
from pacact_engine.data.dataset import Clip, Dataset
from pacact_engine.data.images import read_all, read_clip


class Frames(Protocol):
    def __getitem__(self, indices: Array, /) -> Array:
        """(n,) frame indices, counted across episodes, to (n, height, width, 3) uint8 images."""


class StreamedFrames:
    def __init__(self, dataset: Dataset, camera: str) -> None:
        self._dataset, self._camera = dataset, camera
        self._starts = np.cumsum(dataset.lengths) - dataset.lengths

    def __getitem__(self, indices: Array) -> Array:
        frames: list[Array] = []
        for index, episode in zip(indices, np.searchsorted(self._starts, indices, "right") - 1, strict=True):
            path, first, _ = self._dataset.clips(self._camera)[episode]
            frames += read_clip(
                self._dataset, self._camera, Clip(path, first + int(index - self._starts[episode]), 1)
            )
        return np.stack(frames)


def _shapes(dataset: Dataset) -> Shapes:
    return {key: (int(dataset.lengths.sum()), *dataset.features[key].shape) for key in dataset.cameras}


def _cache_name(dataset: Dataset, camera: str) -> str:
    clips = dataset.clips(camera)
    digest = hashlib.sha256(repr([camera, *(clip[1:] for clip in clips)]).encode())
    for path in dict.fromkeys(clip.path for clip in clips):
        with reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{digest.hexdigest()[:24]}.frames"


def _decode_into(path: Path, dataset: Dataset, camera: str, tick: Callable[[], None]) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        for frame in read_all(dataset, camera):
            file.write(frame.tobytes())
            tick()


def _make_room(folder: Path, keep: list[Path], spare_bytes: int) -> None:
    """Drop the least recently used entries. A job that has one mapped keeps reading it."""
    others = sorted(set(folder.glob("[!.]*.frames")) - set(keep), key=lambda path: -path.stat().st_mtime)
    for path in others:
        spare_bytes -= path.stat().st_size
        if spare_bytes < 0:
            path.unlink(missing_ok=True)


@contextmanager
def caching(root: Path, folder: Path, budget_bytes: int) -> Iterator[Callable[[str, Array], None]]:
    """Takes each camera's frames as a lossless dataset is written at `root`, so that they need no decoding later."""
    folder.mkdir(parents=True, exist_ok=True)
    room = spare = min(budget_bytes, shutil.disk_usage(folder).free // 2)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:

        def add(camera: str, frames: Array) -> None:
            nonlocal spare
            if (spare := spare - frames.nbytes) >= 0:
                with Path(scratch, camera).open("ab") as file:
                    frames.tofile(file)

        yield add
        dataset = Dataset(root)
        # After a resume, or past the budget, some frames are missing.
        if spare >= 0 and room - spare == sum(map(math.prod, _shapes(dataset).values())):
            _make_room(folder, [], budget_bytes - (room - spare))
            for camera in dataset.cameras:
                with atomic(folder / _cache_name(dataset, camera)) as entry:
                    Path(scratch, camera).rename(entry)


def open_frames(
    dataset: Dataset, folder: Path, budget_bytes: int, tick: Callable[[], None] = lambda: None
) -> dict[str, Frames]:
    """Each camera's frames. Both routes give the same pixels. `tick` is called after each decoded frame."""
    shapes = _shapes(dataset)
    paths = {camera: folder / _cache_name(dataset, camera) for camera in shapes}
    needed = sum(map(math.prod, shapes.values()))
    missing = [camera for camera, path in paths.items() if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    if needed > budget_bytes or (missing and needed > 0.9 * shutil.disk_usage(folder).free):
        return {camera: StreamedFrames(dataset, camera) for camera in shapes}
    _make_room(folder, list(paths.values()), budget_bytes - needed)
    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(lambda camera: _decode_into(paths[camera], dataset, camera, tick), missing))
    for path in paths.values():
        path.touch()
    return {key: np.asarray(np.memmap(path, np.uint8, "r", shape=shapes[key])) for key, path in paths.items()}
