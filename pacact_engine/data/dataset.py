"""Reading a LeRobot dataset, v3.0 or v2.1."""

import math
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ENVIRONMENT_STATE, STATE, Array, Shapes
from pacact_engine.core.files import read_json, reading
from pacact_engine.data.metadata import INFO, NUMERIC, VERSION, read_episodes, read_info, read_tasks

ROBOT_TYPE = "pacact"
_INDICES = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_TEMPLATE = re.compile(r"([^{}]|\{\w+(:0?\dd)?\})+")


class Clip(NamedTuple):
    """Consecutive frames of a video file, or rows of a Parquet file."""

    path: Path
    first_frame: int
    length: int


class Dataset:
    def __init__(self, root: Path) -> None:
        self.root, self.info = root, read_info(root)
        self.fps, self.features, self.cameras = self.info.fps, self.info.features, self.info.cameras
        self.is_ours = self.info.robot_type == ROBOT_TYPE
        self.episodes = read_episodes(root, self.info.codebase_version)
        self._listing = root / (
            "meta/episodes" if self.info.codebase_version == VERSION else "meta/episodes.jsonl"
        )
        if len(self.episodes) != self.info.total_episodes:
            raise PacactError(
                f"{self._listing} lists {len(self.episodes)} of the {self.info.total_episodes} episodes"
            )
        with reading(self._listing):
            self.episodes.sort(key=lambda episode: int(episode["episode_index"]))
            self.lengths = np.array([episode["length"] for episode in self.episodes], np.int64)
            if self.lengths.min() < 1:
                raise ValueError("an episode has no frames")
        self._clips: dict[str | None, list[Clip]] = {}

    @property
    def signals(self) -> list[str]:
        """The features that are numbers."""
        return [
            key for key, one in self.features.items() if NUMERIC.fullmatch(one.dtype) and key not in _INDICES
        ]

    @property
    def inputs(self) -> Shapes:
        """What a policy learns from."""
        vectors = [key for key in (STATE, ENVIRONMENT_STATE) if key in self.signals]
        return {key: (self.size(key),) for key in vectors} | {
            key: self.features[key].shape for key in self.cameras
        }

    def size(self, key: str) -> int:
        return math.prod(self.features[key].shape)

    def names(self, key: str) -> list[str]:
        """Of a signal's components. Some datasets nest them, as under `motors`."""
        names = self.features[key].names
        names = next(iter(names.values()), None) if isinstance(names, dict) else names
        if isinstance(names, list) and len(names) == self.size(key):
            return list(map(str, names))
        return list(map(str, range(self.size(key))))

    def describe(self) -> dict[str, Any]:
        return {
            "version": self.info.codebase_version,
            "episodes": len(self.episodes),
            "frames": int(self.lengths.sum()),
            "fps": self.fps,
            "cameras": self.cameras,
            "tasks": read_tasks(self.root, self.info.codebase_version),
            "features": {key: list(one.shape) for key, one in self.features.items()},
        }

    def stats(self) -> dict[str, Any]:
        with reading(self.root / "meta/stats.json") as path:
            return read_json(path)

    def _path(self, episode: dict[str, Any], camera: str | None) -> Path:
        """Of an episode's video, or with no camera its rows."""
        index, prefix = episode["episode_index"], f"videos/{camera}" if camera else "data"
        values = {
            "video_key": camera,
            "episode_index": index,
            "episode_chunk": index // self.info.chunks_size,
        }
        if self.info.codebase_version == VERSION:
            values |= {name: episode[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
        field = "video_path" if camera else "data_path"
        with reading(self.root / INFO):
            if not _TEMPLATE.fullmatch(template := getattr(self.info, field) or ""):
                raise ValueError(f"{field} is not a path with plain placeholders")
            path = Path(template.format(**values))
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{field} leads out of the dataset's folder")
        return self.root / path

    def _find_clips(self, camera: str | None) -> Iterator[Clip]:
        filled: dict[Path, int] = {}
        for episode, length in zip(self.episodes, self.lengths.tolist(), strict=True):
            path = self._path(episode, camera)
            first, filled[path] = filled.get(path, 0), filled.get(path, 0) + length
            if camera and self.info.codebase_version == VERSION:
                # Float timestamps drift, so frames are found by integer.
                first = round(episode[f"videos/{camera}/from_timestamp"] * self.fps)
            yield Clip(path, first, length)

    def clips(self, key: str | None = None) -> list[Clip]:
        """Where each episode keeps a feature; by default its rows."""
        camera = key if key and self.features[key].dtype == "video" else None
        if camera not in self._clips:
            with reading(self._listing):
                self._clips[camera] = list(self._find_clips(camera))
        return self._clips[camera]

    def _read(self, path: Path, key: str) -> Array:
        with reading(path), pq.ParquetFile(path) as file:
            if key not in file.schema_arrow.names:
                raise KeyError(key)
            values = file.read([key], use_threads=False)[key].combine_chunks()
            values = values.storage if isinstance(values, pa.ExtensionArray) else values
            rows, size = len(values), self.size(key) if key in self.features else 1
            while pa.types.is_nested(values.type):
                values = values.flatten()
            if len(values) != rows * size:
                raise ValueError(f"{key} does not have {size} numbers in every row, as {INFO} says")
            return values.to_numpy(zero_copy_only=False).reshape(rows, size)

    def by_file(self, key: str) -> Iterator[tuple[Path, Array]]:
        """A feature of every frame, (frames, size), one file at a time."""
        for path, clips in groupby(self.clips(), lambda clip: clip.path):
            values, listed = self._read(path, key), sum(clip.length for clip in clips)
            if len(values) != listed:
                raise PacactError(f"{path} has {len(values)} rows, and {self._listing} lists {listed} for it")
            yield path, values

    def column(self, key: str) -> Array:
        return np.concatenate([values for _, values in self.by_file(key)]).astype(np.float32, copy=False)

    def episode(self, index: int, key: str) -> Array:
        path, first, length = self.clips()[index]
        return self._read(path, key)[first : first + length]
