"""Reading a LeRobot v3.0 dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacact_engine.errors import PacactError
from pacact_engine.features import Array
from pacact_engine.files import read_json

VERSION = "v3.0"


@dataclass(frozen=True)
class Clip:
    """The frames of one episode in one camera's video file."""

    path: Path
    first_frame: int
    length: int


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Name the file in any error from reading it."""
    try:
        yield path
    except FileNotFoundError:
        raise PacactError(f"{path} is missing") from None
    except KeyError as error:
        raise PacactError(f"{path} has no {error}") from None
    except (OSError, ValueError, TypeError, pa.ArrowException) as error:
        raise PacactError(f"{path} cannot be read: {error}") from None


def read_episodes(root: Path) -> list[dict[str, Any]]:
    episodes = []
    for file in sorted(root.glob("meta/episodes/*/[!.]*.parquet")):
        with reading(file):
            episodes += pq.read_table(file).to_pylist()
    return episodes


class Dataset:
    def __init__(self, root: Path) -> None:
        self.root = root
        with reading(root / "meta/info.json") as path:
            self.info = read_json(path)
            if self.info["codebase_version"] != VERSION:
                raise PacactError(
                    f"{path} is LeRobot {self.info['codebase_version']}; {VERSION} is supported"
                )
            self.fps = self.info["fps"]
            self.features: dict[str, Any] = self.info["features"]
            self.cameras = [key for key, one in self.features.items() if one["dtype"] in ("video", "image")]
            total = self.info["total_episodes"]
        self.episodes = read_episodes(root)
        if len(self.episodes) != total:
            raise PacactError(f"{root / 'meta/episodes'} lists {len(self.episodes)} of the {total} episodes")
        self.lengths = np.array([episode["length"] for episode in self.episodes], np.int64)

    def describe(self) -> dict[str, Any]:
        with reading(self.root / "meta/tasks.parquet") as path:
            # The text is pandas' index, whose column name differs between LeRobot's releases.
            tasks = pq.read_table(path).drop_columns("task_index").column(0).to_pylist()
        return {
            "version": VERSION,
            "episodes": len(self.episodes),
            "frames": int(self.lengths.sum()),
            "fps": self.fps,
            "cameras": self.cameras,
            "tasks": tasks,
            "features": {key: one["shape"] for key, one in self.features.items()},
        }

    def stats(self) -> dict[str, Any]:
        with reading(self.root / "meta/stats.json") as path:
            return read_json(path)

    def column(self, key: str) -> Array:
        """A feature of every frame, (frames, size)."""
        parts = []
        for chunk, file in dict.fromkeys(
            (e["data/chunk_index"], e["data/file_index"]) for e in self.episodes
        ):
            with reading(
                self.root / self.info["data_path"].format(chunk_index=chunk, file_index=file)
            ) as path:
                parts.append(np.vstack(pq.read_table(path, columns=[key])[key].to_numpy()))
        return np.concatenate(parts)

    def clips(self, camera: str) -> list[Clip]:
        def clip(episode: dict[str, Any]) -> Clip:
            chunk, file, start_s = (
                episode[f"videos/{camera}/{name}"] for name in ("chunk_index", "file_index", "from_timestamp")
            )
            path = self.info["video_path"].format(video_key=camera, chunk_index=chunk, file_index=file)
            # Float timestamps drift, so frames are found by integer.
            return Clip(self.root / path, round(start_s * self.fps), episode["length"])

        return [clip(episode) for episode in self.episodes]
