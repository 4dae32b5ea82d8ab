"""What a run's folder says of itself while it is under way, for resuming it and for uploading it in parts."""

from pathlib import Path

from pydantic import BaseModel, Field

from pacact_engine.core.files import reading
from pacact_engine.core.layout import RUN, UNFINISHED
from pacact_engine.data.bounded import read_checked_json


class Identity(BaseModel):
    """What tells a later upload of a folder from the upload of another run."""

    id: str = Field(pattern="^[0-9a-f]{32}$")
    is_sharded: bool


class Unfinished(BaseModel):
    """A job that has been begun."""

    threads: int = Field(ge=1)
    error: str | None = None
    """Why it failed, if it has."""


def read_identity(folder: Path) -> Identity | None:
    """Read a run's identity. An experiment's archive, or a run of release 0.1.0, has none."""
    with reading(folder / RUN) as path:
        return Identity.model_validate(read_checked_json(path)) if path.exists() else None


def read_unfinished(folder: Path) -> Unfinished | None:
    """Read the note in a job's folder, if there is one."""
    with reading(folder / UNFINISHED) as path:
        return Unfinished.model_validate(read_checked_json(path)) if path.exists() else None
