"""A v3.0 dataset written out as v2.1, which is all that openpi's trainer reads."""

import json
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic, read_json, write_json, write_table
from pacact_engine.data import video
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_clip
from pacact_engine.data.metadata import INFO, VERSION, read_episodes, read_tasks
from pacact_engine.data.writer import video_info

_EPISODE = "episode_{episode_index:06d}"
_PATHS = {
    "data_path": f"data/chunk-{{episode_chunk:03d}}/{_EPISODE}.parquet",
    "video_path": f"videos/chunk-{{episode_chunk:03d}}/{{video_key}}/{_EPISODE}.mp4",
}
_STATISTICS = ("min", "max", "mean", "std", "count")


def _write_lines(path: Path, rows: list[dict[str, Any]]) -> None:
    with atomic(path) as scratch:
        scratch.write_text("".join(json.dumps(row) + "\n" for row in rows))


def _stats(row: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    keys = [key for key in dataset.features if f"stats/{key}/count" in row]
    stats = {key: {name: row[f"stats/{key}/{name}"] for name in _STATISTICS} for key in keys}
    return {"episode_index": row["episode_index"], "stats": stats}


def write_v21(dataset: Dataset, root: Path) -> None:
    if dataset.info.codebase_version != VERSION:
        raise PacactError(f"{dataset.root} is v2.1 already.")
    videos = [key for key in dataset.cameras if dataset.features[key].dtype == "video"]
    for number, episode in enumerate(dataset.episodes):
        index, (path, first, length) = episode["episode_index"], dataset.clips()[number]
        place = {"episode_index": index, "episode_chunk": index // dataset.info.chunks_size}
        # Without the schema's notes, which name types that older readers lack.
        rows = pq.read_table(path).slice(first, length).replace_schema_metadata()
        write_table(root / _PATHS["data_path"].format(**place), rows)
        for key in videos:
            with atomic(root / _PATHS["video_path"].format(video_key=key, **place)) as scratch:
                frames = read_clip(dataset, key, dataset.clips(key)[number])
                video.encode(scratch, frames, dataset.features[key].shape, dataset.fps)

    listed = [{key: one[key] for key in ("episode_index", "tasks", "length")} for one in dataset.episodes]
    _write_lines(root / "meta/episodes.jsonl", listed)
    with_stats = read_episodes(dataset.root, with_stats=True)
    _write_lines(root / "meta/episodes_stats.jsonl", [_stats(row, dataset) for row in with_stats])
    tasks = enumerate(read_tasks(dataset.root, VERSION))
    _write_lines(root / "meta/tasks.jsonl", [{"task_index": index, "task": task} for index, task in tasks])
    info = {key: value for key, value in read_json(dataset.root / INFO).items() if not key.endswith("_in_mb")}
    for key in videos:
        info["features"][key]["info"] = video_info(dataset.features[key].shape, dataset.fps)
    counts = {"total_videos": len(videos) * len(listed), "total_chunks": place["episode_chunk"] + 1}
    write_json(root / INFO, info | _PATHS | counts | {"codebase_version": "v2.1"})
