"""Experiments as the API and the pages show them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel


class Created(BaseModel):
    id: int


class Headline(BaseModel):
    """One variant in the first protocol and condition, as the mean over its tested training seeds."""

    variant: str
    colour: str
    seeds: int
    episodes: int
    success_percent: float
    mean_steps: float
    max_peak_force_n: float


class ExperimentItem(BaseModel):
    id: int
    name: str
    task: str
    preset: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    error: str | None
    progress: float
    time_left_s: float | None
    headline: list[Headline]
    created_at: datetime
    finished_at: datetime | None


class ExperimentPage(BaseModel):
    items: list[ExperimentItem]
    total: int
    page: int
    pages: int


class JobItem(BaseModel):
    id: str
    stage: str
    title: str
    state: Literal["waiting", "queued", "running", "succeeded", "failed", "cancelled"]
    stopping: bool
    shared: bool
    """An earlier experiment has this job too, so it runs once for both."""
    attempt: int
    done: int
    total: int
    spent_s: float
    error: str | None
    has_checkpoint: bool


class ExperimentDetail(ExperimentItem):
    spec: dict[str, Any]
    jobs: list[JobItem]
    workers: int
