"""A v3.0 dataset written out as v2.1, which is all that openpi's trainer reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic, read_json, write_json, write_table
from pacact_engine.data import video
from pacact_engine.data.bounded import read_rows
from pacact_engine.data.checks import check_dataset
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_clip
from pacact_engine.data.metadata import INDICES, INFO, VERSION, read_episodes_with_stats, read_tasks
from pacact_engine.data.writer import episode_stats, video_info

_EPISODE = "episode_{episode_index:06d}"
_PATHS = {
    "data_path": f"data/chunk-{{episode_chunk:03d}}/{_EPISODE}.parquet",
    "video_path": f"videos/chunk-{{episode_chunk:03d}}/{{video_key}}/{_EPISODE}.mp4",
}
_STATISTICS = ("min", "max", "mean", "std", "count")


def _write_lines(path: Path, rows: list[dict[str, Any]]) -> None:
    with atomic(path) as scratch:
        scratch.write_text("".join(json.dumps(row) + "\n" for row in rows))


def _stats(dataset: Dataset, index: int, stored: dict[str, Any]) -> dict[str, Any]:
    """Return an episode's statistics. v2.1 needs them for every feature, so any that are not stored are computed."""
    stats = {}
    for key in dataset.features:
        if f"stats/{key}/count" in stored:
            row = stored
        elif key in dataset.cameras:
            row = episode_stats(key, np.stack(list(read_clip(dataset, key, dataset.clips(key)[index]))))
        elif key in (*dataset.signals, *INDICES):
            row = episode_stats(key, dataset.episode(index, key))
        else:
            continue
        stats[key] = {name: row[f"stats/{key}/{name}"] for name in _STATISTICS}
    return stats


def _rows(dataset: Dataset, index: int) -> pa.Table:
    """The schema's notes name types that older readers lack. They need only be told which columns are images."""
    clip = dataset.clips()[index]
    images = {key: {"_type": "Image"} for key in dataset.cameras if key not in dataset.videos}
    notes = {"huggingface": json.dumps({"info": {"features": images}})} if images else None
    return pa.Table.from_batches(read_rows(*clip, None, clip.length)).replace_schema_metadata(notes)


def _task_words(dataset: Dataset, index: int, tasks: dict[int, str]) -> list[str]:
    """They come from the rows, since some datasets list no tasks with their episodes."""
    numbers = dict.fromkeys(dataset.episode(index, "task_index")[:, 0].tolist())
    if unknown := [number for number in numbers if number not in tasks]:
        raise PacactError(f"{dataset.root / 'meta/tasks.parquet'} has no task {unknown[0]}, which rows name")
    return [tasks[number] for number in numbers]


def _write_episode(dataset: Dataset, index: int, root: Path) -> None:
    number = dataset.listing.numbers[index]
    place = {"episode_index": number, "episode_chunk": number // dataset.info.chunks_size}
    write_table(root / _PATHS["data_path"].format(**place), _rows(dataset, index))
    for key in dataset.videos:
        with atomic(root / _PATHS["video_path"].format(video_key=key, **place)) as scratch:
            frames = read_clip(dataset, key, dataset.clips(key)[index])
            video.encode(scratch, frames, dataset.features[key].shape, dataset.fps)


def _info(dataset: Dataset) -> dict[str, Any]:
    info = {key: value for key, value in read_json(dataset.root / INFO).items() if not key.endswith("_in_mb")}
    for key in dataset.videos:
        info["features"][key]["info"] = video_info(dataset.features[key].shape, dataset.fps)
    counts = {
        "total_videos": len(dataset.videos) * len(dataset.episodes),
        "total_chunks": dataset.listing.numbers[-1] // dataset.info.chunks_size + 1,
    }
    return info | _PATHS | counts | {"codebase_version": "v2.1"}


def write_v21(dataset: Dataset, root: Path) -> None:
    """Write a v3.0 dataset as v2.1 into the folder `root`, under the dataset's own keys."""
    if dataset.info.codebase_version != VERSION:
        raise PacactError(f"{dataset.root} is {dataset.info.codebase_version}, which openpi reads already.")
    dataset = Dataset(dataset.root, renaming={})
    if depths := [key for key in dataset.videos if dataset.features[key].is_depth_video]:
        raise PacactError(f"{depths[0]} is a depth video, which v2.1 cannot hold.")
    check_dataset(dataset, tick=lambda: None)
    tasks = read_tasks(dataset.root, VERSION)
    stored = {row["episode_index"]: row for row in read_episodes_with_stats(dataset.root)}
    episodes, stats = [], []
    for index, number in enumerate(dataset.listing.numbers):
        _write_episode(dataset, index, root)
        words = _task_words(dataset, index, tasks)
        episodes.append({"episode_index": number, "tasks": words, "length": int(dataset.lengths[index])})
        stats.append({"episode_index": number, "stats": _stats(dataset, index, stored[number])})
    _write_lines(root / "meta/episodes.jsonl", episodes)
    _write_lines(root / "meta/episodes_stats.jsonl", stats)
    _write_lines(
        root / "meta/tasks.jsonl", [{"task_index": number, "task": task} for number, task in tasks.items()]
    )
    write_json(root / INFO, _info(dataset))
