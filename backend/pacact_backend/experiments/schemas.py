"""Experiments as the API and the pages show them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from pacact_backend.jobs.damage import DamagedJob
from pacact_backend.review.status import Review
from pacact_backend.web.schemas import Body, folded
from pacact_engine.analysis.headline import Grade, Headline, OfflineLine
from pacact_engine.spec.fields import Count, Label

ExperimentState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
SourceKind = Literal["clone", "extension", "checkpoint", "import"]
Priority = Literal["low", "normal", "high"]


def _split(tags: Any) -> Any:
    return [tag for tag in tags.split(",") if tag.strip()] if isinstance(tags, str) else tags


MAX_TAGS = 20
Tags = Annotated[
    list[Annotated[Label, AfterValidator(folded)]], BeforeValidator(_split), Field(max_length=MAX_TAGS)
]


class ExperimentChange(Body):
    review: Review | None = None
    tags: Tags | None = None
    """All of them, in a list or with commas between them. They are kept in lower case."""
    archived: bool | None = None
    priority: Priority | None = None


class Extension(Body):
    steps: Count = Field(ge=1, le=10**9)


class PlannedJob(BaseModel):
    title: str
    stage: str
    source: Literal["new", "stored", "shared"]
    """`stored` has finished before; `shared` is under way for another experiment."""


class Estimate(BaseModel):
    """How long the new jobs take, one at a time."""

    seconds: float
    measured: bool
    """Whether this rests on the times of earlier experiments of the same task and preset, on this server."""


class Preview(BaseModel):
    runs: int
    new: int
    reused: int
    nominal_s: float
    """A rough time for the new jobs, if they are of the `quick` model on two cores."""
    estimate: Estimate
    jobs: list[PlannedJob]


class ExperimentItem(BaseModel):
    id: int
    name: str
    task: str
    preset: str
    state: ExperimentState
    owner: str
    review: Review
    tags: list[str]
    archived: bool
    priority: Priority
    error: str | None
    progress: float
    time_left_s: float | None
    """None unless it is running and a worker is alive."""
    headline: list[Headline]
    offline: list[OfflineLine]
    grade: Grade | None
    """How well its best variant did. `state` says only whether its jobs ran to their end."""
    damaged: bool
    """Whether a check has found files of its jobs missing or altered."""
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
    has_dataset: bool
    can_retest: bool
    """Whether a new experiment can start from its checkpoint."""
    posttrain_method: str | None
    """A method that can post-train that checkpoint."""


class Source(BaseModel):
    """Something that an experiment was made from."""

    kind: SourceKind
    """It is a clone or an extension of an experiment, or it starts from a checkpoint of one, or from an import."""
    experiment: int | None = None
    name: str
    deleted: bool = False


class ExperimentDetail(ExperimentItem):
    sources: list[Source]
    can_extend: bool
    spec: dict[str, Any]
    jobs: list[JobItem]
    damage: list[DamagedJob]
    """As last checked. Opening the experiment's page, Resume and `pacact doctor` check again."""
    earlier_releases: dict[str, list[str]]
    """The stages that Resume kept although their code had changed, by the release that made them."""
    workers: int
    """Those that are alive, and have a GPU if the spec asks for one."""
    workers_lack_code: bool
    """A job is ready, but every worker's code differs from what it was planned with."""
