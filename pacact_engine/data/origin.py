"""What a combined dataset was made from."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from pacact_engine.core.files import reading
from pacact_engine.data.bounded import read_checked_json

ORIGIN = "meta/pacact_origin.json"


class Source(BaseModel):
    """One dataset's share in a combined one."""

    model_config = ConfigDict(extra="forbid")

    name: str
    leave_out: list[Annotated[int, Field(ge=0)]] = []
    """Episodes, counted from 0 as on the dataset's page."""
    corrections_only: bool | None = None
    """Whether to keep only the stretches in which a person had control. By default, wherever those are marked."""


class Origin(BaseModel):
    """The sources of a combined dataset in order, and its inputs."""

    sources: list[Source]
    inputs: dict[str, str]
    """By each input's name, the sources' key that it holds."""


def read_origin(root: Path) -> Origin | None:
    """Return what a dataset was combined from, or None if it was recorded."""
    if not (root / ORIGIN).exists():
        return None
    with reading(root / ORIGIN) as path:
        return Origin.model_validate(read_checked_json(path))
