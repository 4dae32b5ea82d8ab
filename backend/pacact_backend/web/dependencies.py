"""The parts of the running service that routes use."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request

from pacact_backend.db.database import Database
from pacact_backend.jobs.reconciler import Reconciler
from pacact_backend.settings import Settings


@dataclass(frozen=True)
class Parts:
    settings: Settings
    database: Database
    reconciler: Reconciler


async def _parts(request: Request) -> Parts:
    return request.app.state.parts


Services = Annotated[Parts, Depends(_parts)]
ExperimentId = Annotated[int, Path(ge=0, lt=2**31)]
