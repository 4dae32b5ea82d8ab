"""The metadata of a LeRobot dataset, v3.0 or v2.1."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import pyarrow.parquet as pq
from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import read_json, reading
from pacact_engine.spec.checking import validated
from pacact_engine.spec.fields import AnyCase, Number

INFO = "meta/info.json"
VERSION = "v3.0"
"""The one that we write."""
_CAMERA_TYPES = ("video", "image")
NUMERIC = re.compile(r"(float|u?int)(8|16|32|64)|bool")


class Feature(BaseModel):
    dtype: Annotated[str, AnyCase]
    shape: tuple[Annotated[int, Field(ge=1, le=20_000)], ...]
    names: Any = None

    @model_validator(mode="after")
    def _channels_last(self) -> "Feature":
        """Whatever a camera stores, it is read as (height, width, 3)."""
        if self.dtype in _CAMERA_TYPES:
            if len(self.shape) != 3:
                raise ValueError("must have a height, a width and channels")
            first = self.shape[0] <= 4 < self.shape[2]
            self.shape = (*self.shape[first : first + 2], 3)
        return self


def _whole_if_so(value: float) -> float:
    return int(value) if value == int(value) else value


def _known(version: str) -> str:
    if version not in (VERSION, "v2.1"):
        raise ValueError(f"is {version:.20}. Convert it with LeRobot to v2.1 or {VERSION}")
    return version


class Info(BaseModel):
    codebase_version: Annotated[str, AfterValidator(_known)]
    robot_type: str | None = None
    fps: Annotated[Number, Field(gt=0, le=10_000), AfterValidator(_whole_if_so)]
    features: dict[str, Feature]
    total_episodes: int = Field(ge=1)
    chunks_size: int = Field(1000, ge=1)
    data_path: str
    video_path: str | None = None

    @field_validator("features")
    @classmethod
    def _readable(cls, features: dict[str, Feature]) -> dict[str, Feature]:
        """An observation of an unknown type would silently be left out."""
        for key, one in features.items():
            known = one.dtype in (*_CAMERA_TYPES, "string") or NUMERIC.fullmatch(one.dtype)
            if not known and key.startswith(("observation.", "action")):
                raise ValueError(f"{key} has the unknown dtype {one.dtype!r}")
        return features

    @property
    def cameras(self) -> list[str]:
        return [key for key, one in self.features.items() if one.dtype in _CAMERA_TYPES]


def read_info(root: Path) -> Info:
    with reading(root / INFO) as path:
        try:
            return validated(Info, read_json(path))
        except SpecError as error:
            raise PacactError(f"{path}: {str(error.problems[0]).removeprefix('spec: ')}") from None


def _lines(path: Path) -> list[dict[str, Any]]:
    with reading(path):
        return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def read_episodes(root: Path, version: str = VERSION, with_stats: bool = False) -> list[dict[str, Any]]:
    if version != VERSION:
        return _lines(root / "meta/episodes.jsonl")
    episodes = []
    for file in sorted(root.glob("meta/episodes/*/[!.]*.parquet")):
        with reading(file), pq.ParquetFile(file) as table:
            names = [name for name in table.schema_arrow.names if with_stats or not name.startswith("stats/")]
            episodes += table.read(names, use_threads=False).to_pylist()
    return episodes


def read_tasks(root: Path, version: str) -> list[str]:
    with reading(root / ("meta/tasks.parquet" if version == VERSION else "meta/tasks.jsonl")) as path:
        if version != VERSION:
            return [str(line["task"]) for line in _lines(path)]
        with pq.ParquetFile(path) as file:
            # The text is pandas' index, whose column name differs between LeRobot's releases.
            return list(map(str, file.read().drop_columns("task_index").column(0).to_pylist()))
