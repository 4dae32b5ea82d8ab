"""The parts of the running service that routes use."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Path, Request
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import Base
from pacact_backend.jobs.reconciler import Reconciler
from pacact_backend.settings import Settings
from pacact_engine.spec.fields import JOB_ID


@dataclass(frozen=True)
class Parts:
    settings: Settings
    database: Database
    reconciler: Reconciler


async def _parts(request: Request) -> Parts:
    return request.app.state.parts


Services = Annotated[Parts, Depends(_parts)]
JobId = Annotated[str, Path(pattern=JOB_ID)]
Model = TypeVar("Model", bound=Base)


def found(session: Session, model: type[Model], key: int | str) -> Model:
    if row := session.get(model, key):
        return row
    raise HTTPException(404, f"There is no {model.__name__.lower()} {key}.")
