"""The tables. Times are seconds since 1970, on the database's clock."""

import secrets
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Index, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from pacact_backend.review.status import Review


class State(StrEnum):
    WAITING = "waiting"
    """A job whose input is not finished. Experiments never have this state."""
    QUEUED = "queued"
    """Ready for a worker. An experiment is queued until one of its jobs has started."""
    RUNNING = "running"
    """Claimed by a worker, under a lease."""
    SUCCEEDED = "succeeded"
    """Any experiment may share the job's output. It runs again only if that output is damaged."""
    FAILED = "failed"
    """An experiment fails once a job has failed and nothing else in it can run."""
    CANCELLED = "cancelled"
    """A job is cancelled when no queued or running experiment needs it."""


ACTIVE = (State.QUEUED, State.RUNNING)
UNSTARTED = (State.WAITING, State.QUEUED)
PRIORITIES = {"low": -1, "normal": 0, "high": 1}
ON_DEMAND = "on-demand"
"""The queue of imports, previews and exports, which belong to no experiment. Workers run them beside their main job."""


class Role(StrEnum):
    VIEWER = "viewer"
    """Reads and exports."""
    MEMBER = "member"
    """Also runs experiments, comments, reviews and writes reports."""
    ADMIN = "admin"
    """Also invites people and sets their roles."""


class Topic(StrEnum):
    """What a user can choose to hear of on a channel."""

    END = "end"
    FAILURE = "failure"
    MENTION = "mention"


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        dict[str, Any]: JSON,
        list[Any]: JSON,
    }


_IDS_NEVER_RETURN = {"sqlite_autoincrement": True}
"""The link to something deleted must never open something else."""


class Installation(Base):
    """One row. The store holds the same id."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(primary_key=True)
    store_url: Mapped[str | None]
    """The bucket that keeps the jobs' files. Without one, the home folder does."""


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password_hash: Mapped[str | None]
    active: Mapped[bool]
    drafts_key: Mapped[str] = mapped_column(default=lambda: secrets.token_hex(8))
    """Tells a browser whose drafts it holds. A name would not do: every installation has an `owner`."""
    last_turn: Mapped[int] = mapped_column(BigInteger, default=0)
    """Set above everyone else's when a worker takes one of this user's jobs."""


class SignInAttempt(Base):
    __tablename__ = "sign_in_attempts"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    address: Mapped[str]
    at: Mapped[float]


class Notice(Base):
    __tablename__ = "notices"
    __table_args__ = (_IDS_NEVER_RETURN,)

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    text: Mapped[str]
    url: Mapped[str]
    created_at: Mapped[float]
    read: Mapped[bool]


class Channel(Base):
    """A Slack, e-mail or webhook address that an admin has registered for notices."""

    __tablename__ = "channels"
    __table_args__ = (_IDS_NEVER_RETURN,)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    service: Mapped[str]
    address: Mapped[str]
    """An Apprise URL. It holds secrets, so it is never shown or logged."""
    dashboard_url: Mapped[str]
    """The start of the links in its messages."""
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    """The one user who may choose it, or None for everyone."""
    last_tried_at: Mapped[float | None]
    last_problem: Mapped[str | None]


class Subscription(Base):
    """A user's choice to hear of one topic on one channel."""

    __tablename__ = "subscriptions"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    channel_id: Mapped[int] = mapped_column(ForeignKey("channels.id"), primary_key=True)
    topic: Mapped[str] = mapped_column(primary_key=True)


class OutgoingMessage(Base):
    """A message that waits to be sent to a channel."""

    __tablename__ = "outgoing_messages"

    id: Mapped[int] = mapped_column(primary_key=True)
    channel_id: Mapped[int] = mapped_column(ForeignKey("channels.id"))
    title: Mapped[str]
    body: Mapped[str]
    path: Mapped[str]
    """Of the page that it links to."""


class Credential(Base):
    __tablename__ = "credentials"

    digest: Mapped[str] = mapped_column(primary_key=True)
    """SHA-256 of the secret, which is itself never stored."""
    kind: Mapped[str]
    label: Mapped[str]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[float]
    expires_at: Mapped[float | None]


class Experiment(Base):
    __tablename__ = "experiments"
    __table_args__ = (Index(None, "archived", "id"), _IDS_NEVER_RETURN)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    folded_name: Mapped[str]
    """For searching: SQLite folds the case of ASCII alone."""
    review: Mapped[str] = mapped_column(default=Review.NEEDED)
    archived: Mapped[bool] = mapped_column(default=False)
    priority: Mapped[int] = mapped_column(default=0)
    needs_gpu: Mapped[bool] = mapped_column(default=False)
    task: Mapped[str]
    preset: Mapped[str]
    state: Mapped[str] = mapped_column(index=True)
    error: Mapped[str | None]
    spec: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    plan: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    salt: Mapped[str]
    headline: Mapped[list[Any]]
    """Each variant's main figures, kept here so that a list reads one table."""
    best_success: Mapped[float | None]
    best_steps: Mapped[float | None]
    best_peak_n: Mapped[float | None]
    """Of the most successful variant, to sort by."""
    sources: Mapped[list[Any]] = mapped_column(default=list)
    """What it was made from. These name their experiments without a foreign key, and so outlast them."""
    submission: Mapped[str | None] = mapped_column(unique=True)
    """Makes a form that is sent twice create one experiment."""
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[float]
    finished_at: Mapped[float | None]
    tags: Mapped[list["Tag"]] = relationship(cascade="all, delete-orphan")


class Tag(Base):
    __tablename__ = "tags"

    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiments.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)


class Comment(Base):
    __tablename__ = "comments"
    __table_args__ = (_IDS_NEVER_RETURN,)

    id: Mapped[int] = mapped_column(primary_key=True)
    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiments.id"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    body: Mapped[str]
    anchor: Mapped[dict[str, Any] | None]
    created_at: Mapped[float]
    edited_at: Mapped[float | None]
    user: Mapped[User] = relationship(lazy="joined")


class Report(Base):
    """A report as it is now, which is also its latest version."""

    __tablename__ = "reports"
    __table_args__ = (_IDS_NEVER_RETURN,)

    id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    blocks: Mapped[list[Any]]
    version: Mapped[int]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    editor_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    updated_at: Mapped[float]


class ReportVersion(Base):
    """One save of a report. It never changes."""

    __tablename__ = "report_versions"

    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    blocks: Mapped[list[Any]]
    editor_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    saved_at: Mapped[float]
    restored_from: Mapped[int | None]


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (Index("ix_jobs_in_line", "state", "queue", "position"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(index=True)
    """Workers take a user's lowest first. An input is always lower than the jobs that read it."""
    priority: Mapped[int] = mapped_column(default=0)
    """The highest of the active experiments that need the job. It goes before the position."""
    needs_gpu: Mapped[bool] = mapped_column(default=False)
    """Whether all of those asked for a GPU."""
    stage: Mapped[str]
    description: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    code_id: Mapped[str] = mapped_column(default="")
    """Names the code and packages that the job was planned with, and that its worker must have."""
    input_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), index=True)
    state: Mapped[str] = mapped_column(index=True)
    queue: Mapped[str] = mapped_column(default="cpu")
    published_at: Mapped[float | None]
    attempt: Mapped[int] = mapped_column(default=0)
    """Raised by each claim. A worker's writes count only while this is still its own number."""
    losses: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    threads: Mapped[int | None]
    """Of its latest attempt. The next one gets as many, since other threads would give other bytes."""
    lease_until: Mapped[float | None]
    stop_requested: Mapped[bool] = mapped_column(default=False)
    done: Mapped[int] = mapped_column(BigInteger, default=0)
    total: Mapped[int] = mapped_column(BigInteger, default=0)
    spent_s: Mapped[float] = mapped_column(default=0.0)
    nominal_s: Mapped[float]
    result: Mapped[dict[str, Any] | None]
    """It stays while damaged output is being made again."""
    error: Mapped[str | None]
    run_for: Mapped[int | None]
    """The experiment that its latest attempt ran for, which may have been deleted since."""
    run_by: Mapped[int | None]
    """The user who submitted that experiment, or who made the import."""


class JobManifest(Base):
    """The files that a job left when it last succeeded, and what has become of them."""

    __tablename__ = "job_manifests"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    attempt: Mapped[int]
    files: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    """Each file's size and hash. A job from before there were manifests gains them when it is first found whole."""
    damage: Mapped[dict[str, Any]]
    """What the last check found wrong with each file."""
    is_whole: Mapped[bool] = mapped_column(index=True)
    is_superseded: Mapped[bool]
    """Whether it is a test or an export of weights that were lost, and came out differently when trained again."""


class ExperimentJob(Base):
    __tablename__ = "experiment_jobs"

    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiments.id"), primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True, index=True)


class Import(Base):
    """Keeps an imported dataset or checkpoint, whether or not an experiment uses it."""

    __tablename__ = "imports"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[float]


class Trial(Base):
    """One run of a checkpoint on a real robot. It never changes, and it keeps its checkpoint from `clean`."""

    __tablename__ = "trials"
    __table_args__ = (_IDS_NEVER_RETURN,)

    id: Mapped[int] = mapped_column(primary_key=True)
    checkpoint_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    weights: Mapped[str]
    """A digest of the checkpoint's files at the time, or empty if they had no manifest."""
    batch: Mapped[str]
    """The name of the folder that it came in, or empty if it came alone."""
    name: Mapped[str]
    """Tells it from the others of its batch."""
    digest: Mapped[str]
    """Of all that was said of it. It tells a trial that is sent again from one that has changed."""
    outcome: Mapped[str]
    duration_s: Mapped[float | None]
    peak_n: Mapped[float | None]
    files_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), index=True)
    """The job whose output is its force log and video."""
    video: Mapped[str | None]
    """The video's name in that output."""
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[float]
    notes: Mapped[str]
    remarks: Mapped[list[Any]]
    forces: Mapped[bytes] = mapped_column(deferred=True)
    """Little-endian float32 pairs of each control step's reading and peak, in N. Empty without a force log."""


class PolicyServer(Base):
    __tablename__ = "policy_servers"

    name: Mapped[str] = mapped_column(primary_key=True)
    settings: Mapped[dict[str, Any]]


class MetricBlock(Base):
    __tablename__ = "metric_blocks"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    name: Mapped[str]
    points: Mapped[bytes]
    """Little-endian float64 pairs of step and value. Unlike SQLite's own floats, these can hold NaN."""
    wall_times: Mapped[bytes | None]
    """A little-endian float64 for each point. Release 0.1.0 stored none."""


class Worker(Base):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    has_gpu: Mapped[bool]
    device: Mapped[str]
    memory_bytes: Mapped[float]
    """With its GPU's."""
    release: Mapped[str] = mapped_column(default="")
    refused: Mapped[list[Any]] = mapped_column(default=list)
    """The code ids of the waiting jobs that it cannot run."""
    seen_at: Mapped[float]
    alive_until: Mapped[float]
