"""Real trials as the API and the pages show them."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from pacact_backend.web.schemas import Body
from pacact_engine.data.trials.outcomes import Outcome
from pacact_engine.spec.fields import JOB_ID


class TrialItem(BaseModel):
    """One trial."""

    id: int
    checkpoint: str
    """The id of the job whose checkpoint ran."""
    batch: str
    """The name of the folder that it came in. Empty for a trial that was recorded by itself."""
    name: str
    """Its name in that folder."""
    outcome: Outcome
    duration_s: float | None
    notes: str
    peak_force_n: float | None
    has_video: bool
    remarks: list[str]
    """Whatever makes its forces doubtful."""
    owner: str
    created_at: datetime


class TrialPage(BaseModel):
    """Some of a checkpoint's trials, newest first."""

    items: list[TrialItem]
    total: int
    page: int
    pages: int


class Added(BaseModel):
    """What became of a folder of trials."""

    added: int
    known: int
    """The trials that an earlier upload of the same folder had recorded."""
    total: int
    """All that the checkpoint has now."""
    remarks: list[str]
    url: str


class Checkpoint(BaseModel):
    """A checkpoint that can have trials."""

    id: str
    title: str
    experiments: list[int]
    trials: int
    successes: int
    completions: int


class Chosen(Body):
    """The checkpoints to compare, by their jobs' ids."""

    checkpoints: list[Annotated[str, Field(pattern=JOB_ID)]] = Field(min_length=1, max_length=20)


class Comparison(BaseModel):
    """Where some checkpoints' trials stand side by side."""

    experiments: list[int]
    url: str
