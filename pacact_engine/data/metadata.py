"""The metadata of a LeRobot dataset: v3.0, v2.1 or v2.0."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import reading
from pacact_engine.data.bounded import (
    MAX_METADATA_BYTES,
    check_size,
    open_parquet,
    read_checked_json,
    read_checked_lines,
)
from pacact_engine.spec.checking import validated
from pacact_engine.spec.fields import AnyCase, Number

INFO = "meta/info.json"
VERSION = "v3.0"
"""The one that we write."""
OLDER_VERSIONS = ("v2.1", "v2.0")
"""They have one file for each episode, and differ from each other only in their statistics."""
INDICES = ("timestamp", "frame_index", "episode_index", "index", "task_index")
"""The features that place a frame in its dataset."""
NUMERIC = re.compile(r"(float|u?int)(8|16|32|64)|bool")

_CAMERA_TYPES = ("video", "image")


class Feature(BaseModel):
    """One column or camera of a dataset."""

    dtype: Annotated[str, AnyCase]
    shape: tuple[Annotated[int, Field(ge=1, le=20_000)], ...]
    names: Any = None
    info: dict[str, Any] | None = None

    @property
    def is_camera(self) -> bool:
        """Whether it is images, in a video or inside the Parquet files."""
        return self.dtype in _CAMERA_TYPES

    @property
    def is_known(self) -> bool:
        """Whether its dtype is one that we can read."""
        return self.is_camera or self.dtype == "string" or bool(NUMERIC.fullmatch(self.dtype))

    @property
    def is_depth_video(self) -> bool:
        """Whether it is a grey video of 12 or 16 bits."""
        pixels = str((self.info or {}).get("video.pix_fmt"))
        return self.dtype == "video" and pixels.startswith(("gray12", "gray16"))

    @model_validator(mode="after")
    def _channels_last(self) -> "Feature":
        """However a camera's shape is listed, it becomes (height, width, 3), until its pixels prove to be depths."""
        if self.is_camera:
            if len(self.shape) not in (2, 3):
                raise ValueError("must have a height, a width and channels")
            channels_first = len(self.shape) == 3 and self.shape[0] <= 4 < self.shape[2]
            height, width = self.shape[1:] if channels_first else self.shape[:2]
            self.shape = (height, width, 3)
        return self


def _whole_if_so(value: float) -> float:
    return int(value) if value == int(value) else value


def _known(version: str) -> str:
    if version not in (VERSION, *OLDER_VERSIONS):
        raise ValueError(f"is {version:.20}. Convert it with LeRobot to v2.1 or {VERSION}")
    return version


class Info(BaseModel):
    """What we read of `meta/info.json`."""

    codebase_version: Annotated[str, AfterValidator(_known)]
    robot_type: str | None = None
    fps: Annotated[Number, Field(gt=0, le=10_000), AfterValidator(_whole_if_so)]
    features: dict[str, Feature]
    total_episodes: int = Field(ge=1, le=250_000)
    chunks_size: int = Field(1000, ge=1)
    data_path: str
    video_path: str | None = None

    @field_validator("features")
    @classmethod
    def _readable(cls, features: dict[str, Feature]) -> dict[str, Feature]:
        """An observation of an unknown type would silently be left out."""
        for key, feature in features.items():
            if not feature.is_known and key.startswith(("observation.", "action")):
                raise ValueError(f"{key} has the unknown dtype {feature.dtype!r}")
        return features


def read_info(root: Path) -> Info:
    """Read and check the dataset's `meta/info.json`."""
    try:
        return validated(Info, read_checked_json(root / INFO))
    except SpecError as error:
        raise PacactError(f"{root / INFO}: {str(error.problems[0]).removeprefix('spec: ')}") from None


def listing_path(root: Path, version: str) -> Path:
    """Return the folder or file that lists the episodes."""
    return root / ("meta/episodes" if version == VERSION else "meta/episodes.jsonl")


def _listing_files(root: Path) -> list[Path]:
    return sorted(listing_path(root, VERSION).glob("*/[!.]*.parquet"))


def read_episodes(root: Path, info: Info) -> list[dict[str, Any]]:
    """Return each episode's number, its length, and where it is stored."""
    if info.codebase_version != VERSION:
        return read_checked_lines(listing_path(root, info.codebase_version))
    wanted = ("episode_index", "length", "data/", "videos/")
    episodes: list[dict[str, Any]] = []
    spare_bytes = MAX_METADATA_BYTES
    for path in _listing_files(root):
        with open_parquet(path) as file:
            names = [name for name in file.schema_arrow.names if name.startswith(wanted)]
            spare_bytes -= check_size(path, spare_bytes, names)
            if len(episodes) + file.metadata.num_rows > info.total_episodes:
                raise PacactError(f"{path} lists more episodes than the {info.total_episodes} of {INFO}")
            episodes += file.read(names, use_threads=False).to_pylist()
    return episodes


def read_episodes_with_stats(root: Path) -> list[dict[str, Any]]:
    """Return every column of a v3.0 dataset's list of episodes."""
    episodes = []
    for path in _listing_files(root):
        with open_parquet(path) as file:
            episodes += file.read(use_threads=False).to_pylist()
    return episodes


def read_tasks(root: Path, version: str) -> dict[int, str]:
    """Return each task's words by its `task_index`."""
    if version != VERSION:
        with reading(root / "meta/tasks.jsonl") as path:
            return {line["task_index"]: str(line["task"]) for line in read_checked_lines(path)}
    check_size(path := root / "meta/tasks.parquet", MAX_METADATA_BYTES)
    with open_parquet(path) as file:
        table = file.read(use_threads=False)
        # The text is pandas' index, whose column name differs between LeRobot's releases.
        words = table.drop_columns("task_index").column(0).to_pylist()
        return dict(zip(table["task_index"].to_pylist(), map(str, words), strict=True))
