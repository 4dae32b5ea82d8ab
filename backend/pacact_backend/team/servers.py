"""Policy servers. Workers connect to whatever is registered here, so only an admin may change it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.auth.access import admins_only
from pacact_backend.db.models import PolicyServer
from pacact_backend.web.dependencies import Services, found
from pacact_engine.spec.servers import Server, ServerName

router = APIRouter(prefix="/servers", tags=["servers"])
_FOR_ADMINS = [Depends(admins_only)]


class NamedServer(Server):
    name: ServerName


def registered(session: Session) -> dict[str, Server]:
    rows = session.scalars(select(PolicyServer).order_by(PolicyServer.name))
    return {row.name: Server.model_validate(row.settings) for row in rows}


@router.get("")
def list_servers(services: Services) -> dict[str, Server]:
    with services.database.read() as session:
        return registered(session)


@router.post("", status_code=201, dependencies=_FOR_ADMINS)
def register(services: Services, given: NamedServer) -> NamedServer:
    """For admins. A name that exists is replaced; experiments that are planned keep what they had."""
    with services.database.write() as session:
        session.merge(PolicyServer(name=given.name, settings=given.model_dump(mode="json", exclude={"name"})))
    return given


@router.delete("", status_code=204, dependencies=_FOR_ADMINS)
def unregister(services: Services, name: Annotated[ServerName, Query()]) -> None:
    """For admins."""
    with services.database.write() as session:
        session.delete(found(session, PolicyServer, name))
