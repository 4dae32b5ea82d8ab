"""Writing a combination of datasets as a LeRobot v3.0 dataset. No image is encoded again."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, Array
from pacact_engine.core.files import write_json, write_table
from pacact_engine.data import writer
from pacact_engine.data.bounded import read_rows
from pacact_engine.data.combining import Combination, Piece, Share
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_clip
from pacact_engine.data.locating import Clip
from pacact_engine.data.metadata import INDICES, read_tasks
from pacact_engine.data.origin import ORIGIN

_DATA_FILE_BYTES = 100_000_000
_IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def _place(number: int) -> dict[str, int]:
    chunk, file = divmod(number, writer.FILES_PER_CHUNK)
    return {"chunk_index": chunk, "file_index": file}


def _clip(dataset: Dataset, camera: str, piece: Piece) -> Clip:
    path, first_frame, _ = dataset.clips(camera)[piece.episode]
    return Clip(path, first_frame + piece.first_frame, piece.length)


def _images(dataset: Dataset, camera: str, piece: Piece) -> pa.Array:
    column = dataset.stored_names[camera]
    batches = read_rows(*_clip(dataset, camera, piece), [column], piece.length)
    cells = [{"bytes": cell["bytes"].as_py()} for batch in batches for cell in batch[column]]
    return pa.array(cells, _IMAGE)


class _Writer:
    def __init__(self, combination: Combination, root: Path) -> None:
        self._combination = combination
        self._root = root
        self._signals = combination.signals
        self._written = writer.Written()
        self._tasks: dict[str, int] = {}
        self._videos: dict[str, dict[Path, int]] = {camera: {} for camera in combination.cameras}
        self._episodes: list[dict[str, Any]] = []
        self._unwritten: list[pa.Table] = []
        self._unwritten_bytes = 0

    def _dtype(self, name: str) -> str:
        is_learnt = name == ACTION or name in self._combination.origin.inputs
        return "float32" if is_learnt else self._combination.first.features[name].dtype

    def _task_numbers(self, dataset: Dataset) -> Array:
        """Return each frame's `task_index` in the new dataset, in which equal words are one task."""
        words = read_tasks(dataset.root, dataset.info.codebase_version)
        theirs = np.full(dataset.lengths.sum(), min(words, default=0))
        if len(words) > 1:
            theirs = np.concatenate(list(dataset.batches("task_index")))[:, 0]
        used, places = np.unique(theirs, return_inverse=True)
        ours = [self._tasks.setdefault(words.get(number, ""), len(self._tasks)) for number in used.tolist()]
        return np.array(ours)[places]

    def _video_entries(self, camera: str, clip: Clip) -> dict[str, float]:
        """Copy the clip's video, unless an earlier episode has, and return where the episode lies in it."""
        numbers = self._videos[camera]
        place = _place(numbers.get(clip.path, len(numbers)))
        if clip.path not in numbers:
            if clip.path.suffix.lower() != ".mp4":
                raise PacactError(f"{clip.path} is not an MP4 file, and only those can be combined")
            copy = self._root / writer.VIDEO_PATH.format(video_key=camera, **place)
            if not copy.resolve().is_relative_to(self._root.resolve() / "videos"):
                raise PacactError(
                    f"{camera} cannot name a folder. Rename that camera as you import the dataset"
                )
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(clip.path, copy)
            numbers[clip.path] = len(numbers)
        fps = self._combination.first.fps
        entries = place | {"from_timestamp": clip.first_frame / fps, "to_timestamp": clip.end / fps}
        return {f"videos/{camera}/{name}": value for name, value in entries.items()}

    def _add_episode(self, dataset: Dataset, piece: Piece, signals: writer.Episode) -> None:
        written = self._written
        numbers = writer.frame_indices(written, piece.length, dataset.fps) | signals
        columns = {name: writer.to_arrow(values) for name, values in numbers.items()}
        words = list(self._tasks)
        row: dict[str, Any] = {
            "episode_index": written.episodes,
            "tasks": [words[number] for number in np.unique(signals["task_index"])],
            "length": piece.length,
            "dataset_from_index": written.frames,
            "dataset_to_index": written.frames + piece.length,
        }
        row |= {f"data/{name}": index for name, index in _place(written.files).items()}
        row |= {f"meta/episodes/{name}": index for name, index in _place(0).items()}
        for name, values in numbers.items():
            row |= writer.episode_stats(name, np.nan_to_num(values.astype(float), posinf=0, neginf=0))
        for camera in self._combination.cameras:
            clip = _clip(dataset, camera, piece)
            middle = Clip(clip.path, clip.first_frame + clip.length // 2, 1)
            row |= writer.episode_stats(camera, np.stack(list(read_clip(dataset, camera, middle))))
            if camera in dataset.videos:
                row |= self._video_entries(camera, clip)
            else:
                columns[camera] = _images(dataset, camera, piece)
        self._episodes.append(row)
        self._unwritten.append(pa.table(columns))
        self._unwritten_bytes += self._unwritten[-1].nbytes
        written.episodes += 1
        written.frames += piece.length
        if self._unwritten_bytes > _DATA_FILE_BYTES:
            self._write_rows()

    def _write_rows(self) -> None:
        """Each episode is a row group, so that it can be read without those before it."""
        path = self._root / writer.DATA_PATH.format(**_place(self._written.files))
        path.parent.mkdir(parents=True, exist_ok=True)
        with pq.ParquetWriter(path, self._unwritten[0].schema) as file:
            for table in self._unwritten:
                file.write_table(table)
        self._unwritten = []
        self._unwritten_bytes = 0
        self._written.files += 1

    def add(self, share: Share, tick: Callable[[], None]) -> None:
        """Add the episodes of one source."""
        dataset = share.dataset
        columns = {"task_index": self._task_numbers(dataset)}
        for name, key in self._signals.items():
            values = np.concatenate(list(dataset.batches(key))).astype(self._dtype(name))
            columns[name] = values[:, 0] if dataset.size(key) == 1 else values
        starts = np.cumsum(dataset.lengths) - dataset.lengths
        for piece in share.pieces:
            first = starts[piece.episode] + piece.first_frame
            frames = slice(first, first + piece.length)
            self._add_episode(dataset, piece, {name: values[frames] for name, values in columns.items()})
            tick()

    def _features(self) -> dict[str, dict[str, Any]]:
        first = self._combination.first
        features: dict[str, dict[str, Any]] = {}
        for name, key in self._signals.items():
            names = first.names(key) if first.has_names(key) else None
            features[name] = {"dtype": self._dtype(name), "shape": [first.size(key)], "names": names}
        for camera in self._combination.cameras:
            described = first.features[camera].model_dump(exclude_none=True)
            features[camera] = described | {"names": ["height", "width", "channels"]}
        for name in INDICES:
            features[name] = {
                "dtype": "float32" if name == "timestamp" else "int64",
                "shape": [1],
                "names": None,
            }
        return features

    def finish(self) -> None:
        """Write the last rows and the metadata."""
        root, features = self._root, self._features()
        if self._unwritten:
            self._write_rows()
        write_table(root / writer.EPISODES_PATH.format(**_place(0)), pa.Table.from_pylist(self._episodes))
        writer.write_tasks(root, list(self._tasks))
        write_json(
            root / "meta/stats.json", {key: writer.pooled_stats(key, self._episodes) for key in features}
        )
        write_json(root / ORIGIN, self._combination.origin.model_dump())
        first = self._combination.first
        robot_type = None if first.is_ours else first.info.robot_type
        writer.write_info(root, robot_type, first.fps, features, self._written, len(self._tasks))


def write_combination(combination: Combination, root: Path, tick: Callable[[], None] = lambda: None) -> None:
    """Write the dataset into the empty folder `root`. `tick` is called after each episode."""
    combined = _Writer(combination, root)
    for share in combination.shares:
        combined.add(share, tick)
    combined.finish()
