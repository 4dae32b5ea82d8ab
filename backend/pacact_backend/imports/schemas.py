"""Imports and datasets as the API and the pages show them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from pacact_engine.data.origin import Origin


class Uploaded(BaseModel):
    kind: Literal["dataset", "checkpoint", "cell", "run"]
    id: str
    """Of the job that imports it, or for a run of its experiment."""
    url: str
    note: str | None = None
    """What a run's experiment still lacks, and why it did not join an earlier upload."""


class ImportItem(BaseModel):
    id: str
    kind: str
    name: str
    owner: str
    created_at: datetime
    state: str
    error: str | None
    done: int
    total: int
    inputs: dict[str, list[int]] = {}
    action_size: int | None = None
    """A cell has neither."""
    renaming: dict[str, str] = {}
    """pacact's name for each key that was renamed."""
    family: str | None = None
    """A checkpoint's kind of policy."""
    runs_in_lerobot: bool = False
    """Whether it is a checkpoint that only LeRobot's own code runs."""
    fits: dict[str, list[str]]
    """By task, how it differs. It fits those with no difference."""


class Statistics(BaseModel):
    signal: str
    component: str
    min: float | None
    mean: float | None
    max: float | None
    std: float | None


class DatasetDetail(BaseModel):
    id: str
    name: str
    version: str
    fps: float
    tasks: list[str]
    """The dataset's own words."""
    cameras: dict[str, list[int]]
    """Each is height, width and channels: 3 for colour, and 1 for depth."""
    renaming: dict[str, str]
    """pacact's name for each key that was renamed."""
    inputs: dict[str, list[int]]
    """What a policy learns from."""
    unused: list[str]
    """The observations that are not among the inputs."""
    signals: dict[str, int]
    """The size of every feature that is numbers."""
    corrections: int
    """The stretches that it marks as under a person's control."""
    origin: Origin | None
    """What it was made from, if it was combined from other datasets."""
    lengths: list[int]
    """Frames in each episode."""
    statistics: list[Statistics]
    fits: dict[str, list[str]]
