"""Writing a LeRobot v3.0 dataset, one set of files for each batch of episodes."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pacact_engine.core.features import Array, is_depth
from pacact_engine.core.files import atomic, write_json, write_table
from pacact_engine.data import video
from pacact_engine.data.dataset import ROBOT_TYPE
from pacact_engine.data.metadata import INFO, VERSION, read_episodes_with_stats

Episode = dict[str, Array]
"""Each feature over time, (frames, ...)."""

FILES_PER_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH = f"data/{_FILE}.parquet"
VIDEO_PATH = f"videos/{{video_key}}/{_FILE}.mp4"
EPISODES_PATH = f"meta/episodes/{_FILE}.parquet"
_IMAGE_STATS_STRIDE = 10


@dataclass
class Written:
    """How far the dataset has got. A writer given a saved copy carries on from there."""

    files: int = 0
    episodes: int = 0
    frames: int = 0


def to_arrow(values: Array) -> pa.Array:
    """Return (frames,) or (frames, size) values as a column."""
    return (
        pa.array(values)
        if values.ndim == 1
        else pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    )


def episode_stats(key: str, values: Array) -> dict[str, Any]:
    """Return LeRobot's statistics of a feature over one episode. A camera's come from a sample of its frames."""
    shape: tuple[int, ...] = (-1,)
    if values.ndim == 4:
        values = values[::_IMAGE_STATS_STRIDE]
        shape = (values.shape[-1], 1, 1)
        flat = values.reshape(-1, shape[0]) / (1 if is_depth(values.shape) else 255)
    else:
        flat = values.reshape(len(values), -1).astype(np.float64)
    columns = np.ascontiguousarray(flat.T)
    stats = {
        name: getattr(columns, name)(axis=1).reshape(shape).tolist() for name in ("min", "max", "mean", "std")
    }
    return {f"stats/{key}/{name}": value for name, value in {**stats, "count": [len(values)]}.items()}


def pooled_stats(key: str, episodes: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a feature's statistics over a dataset, from those of its episodes."""
    low, high, means, stds, counts = (
        np.array([episode[f"stats/{key}/{name}"] for episode in episodes])
        for name in ("min", "max", "mean", "std", "count")
    )
    mean = np.average(means, axis=0, weights=counts[:, 0])
    variance = np.average(stds**2 + (means - mean) ** 2, axis=0, weights=counts[:, 0])
    stats = {
        "min": low.min(0),
        "max": high.max(0),
        "mean": mean,
        "std": variance**0.5,
        "count": counts.sum(0),
    }
    return {name: value.tolist() for name, value in stats.items()}


def video_info(shape: tuple[int, ...], fps: float) -> dict[str, Any]:
    """Return what `meta/info.json` says of a video that `video.encode` wrote."""
    about = dict(zip(("height", "width", "channels"), shape, strict=True))
    coding = {"fps": fps, "codec": "h264", "pix_fmt": "gbrp", "g": video.KEYFRAME_INTERVAL}
    return {f"video.{name}": value for name, value in (about | coding).items()} | {"has_audio": False}


def frame_indices(written: Written, length: int, fps: float) -> Episode:
    """Return the columns that place the next episode's frames in the dataset."""
    frames = np.arange(length, dtype=np.int64)
    return {
        "timestamp": (frames / fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.full_like(frames, written.episodes),
        "index": frames + written.frames,
        "task_index": np.zeros_like(frames),
    }


def write_tasks(root: Path, tasks: list[str]) -> None:
    """Write the words of each task, in the order of their `task_index`."""
    # Without pandas' note that `task` is the index, LeRobot silently reads every task as "0".
    columns = [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ]
    pandas = json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": columns})
    table = pa.table({"task_index": range(len(tasks)), "task": tasks}, metadata={"pandas": pandas})
    write_table(root / "meta/tasks.parquet", table)


def write_info(
    root: Path, robot_type: str | None, fps: float, features: dict[str, Any], written: Written, tasks: int
) -> None:
    """Write `meta/info.json`, which makes the dataset whole up to `written`."""
    info = {
        "codebase_version": VERSION,
        "robot_type": robot_type,
        "fps": fps,
        "features": features,
        "total_episodes": written.episodes,
        "total_frames": written.frames,
        "total_tasks": tasks,
        "chunks_size": FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "data_path": DATA_PATH,
        "video_path": VIDEO_PATH,
        "splits": {"train": f"0:{written.episodes}"},
    }
    write_json(root / INFO, info)


class DatasetWriter:
    """Writes episodes as they come. The dataset is whole after each batch."""

    def __init__(
        self, root: Path, fps: int, task: str, names: dict[str, tuple[str, ...]], written: Written
    ) -> None:
        """`names` gives the names of each vector feature's components."""
        self.root, self.fps, self.task, self.names, self.written = root, fps, task, names, written
        self._episodes = read_episodes_with_stats(root)[: written.episodes]

    def append(self, episodes: list[Episode]) -> None:
        """Write the next set of files, and the metadata that makes the dataset whole up to them."""
        written = self.written
        chunk, file = divmod(written.files, FILES_PER_CHUNK)
        place = {"chunk_index": chunk, "file_index": file}
        cameras = [key for key, values in episodes[0].items() if values.ndim == 4]
        first_frame, rows, indexed = written.frames, [], []
        for episode in episodes:
            length = len(next(iter(episode.values())))
            indexed.append(episode | frame_indices(written, length, self.fps))
            row = {"episode_index": written.episodes, "tasks": [self.task], "length": length}
            row |= {"dataset_from_index": written.frames, "dataset_to_index": written.frames + length}
            for folder in ("data", "meta/episodes", *(f"videos/{camera}" for camera in cameras)):
                row |= {f"{folder}/{name}": index for name, index in place.items()}
            for camera in cameras:
                row[f"videos/{camera}/from_timestamp"] = (written.frames - first_frame) / self.fps
                row[f"videos/{camera}/to_timestamp"] = (written.frames - first_frame + length) / self.fps
            for key, values in indexed[-1].items():
                row |= episode_stats(key, values)
            rows.append(row)
            written.episodes += 1
            written.frames += length
        written.files += 1

        def encode(camera: str) -> None:
            frames = chain.from_iterable(episode[camera] for episode in episodes)
            with atomic(self.root / VIDEO_PATH.format(video_key=camera, **place)) as scratch:
                video.encode(scratch, frames, episodes[0][camera].shape[1:], self.fps)

        with ThreadPoolExecutor() as pool:
            list(pool.map(encode, cameras))
        columns = {
            key: np.concatenate([one[key] for one in indexed]) for key in indexed[0] if key not in cameras
        }
        table = pa.table({key: to_arrow(values) for key, values in columns.items()})
        write_table(self.root / DATA_PATH.format(**place), table)
        write_table(self.root / EPISODES_PATH.format(**place), pa.Table.from_pylist(rows))
        self._episodes += rows
        self._write_meta(indexed[0])

    def _feature(self, key: str, values: Array) -> dict[str, Any]:
        if values.ndim != 4:
            return {
                "dtype": values.dtype.name,
                "shape": values.shape[1:] or [1],
                "names": self.names.get(key) or None,
            }
        return {
            "dtype": "video",
            "shape": values.shape[1:],
            "names": ["height", "width", "channels"],
            "info": video_info(values.shape[1:], self.fps),
        }

    def _write_meta(self, example: Episode) -> None:
        write_tasks(self.root, [self.task])
        write_json(self.root / "meta/stats.json", {key: pooled_stats(key, self._episodes) for key in example})
        features = {key: self._feature(key, values) for key, values in example.items()}
        write_info(self.root, ROBOT_TYPE, self.fps, features, self.written, tasks=1)
