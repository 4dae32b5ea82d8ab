"""Policy servers. Workers connect to whatever is registered here, so only an admin may change it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from pacact_backend.auth.access import admins_only
from pacact_backend.db.models import PolicyServer
from pacact_backend.team.registry import registered
from pacact_backend.web.dependencies import Services, found
from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec.servers import Server, ServerName

router = APIRouter(prefix="/servers", tags=["servers"])
_FOR_ADMINS = [Depends(admins_only)]


class ServerItem(Server):
    """A server as the team sees it: with whether it has an API key, and never the key."""

    has_api_key: bool


class NamedServer(Server):
    """A server to register, or the new settings of one that exists."""

    name: ServerName
    has_api_key: bool = True
    """Without a new `api_key`, the stored one is kept, unless this is false."""


def _api_key_to_store(given: NamedServer, stored: Server | None) -> str:
    if given.api_key or not given.has_api_key or stored is None:
        return given.api_key.get_secret_value()
    if stored.api_key and stored.address != given.address:
        message = "must be given again, or removed: a stored key is not sent to a new address"
        raise SpecError(Problem("api_key", message))
    return stored.api_key.get_secret_value()


@router.get("")
def list_servers(services: Services) -> dict[str, ServerItem]:
    """List the servers by name. API keys are never given out."""
    with services.database.read() as session:
        servers = registered(session)
    return {
        name: ServerItem(**server.model_dump(), has_api_key=bool(server.api_key))
        for name, server in servers.items()
    }


@router.post("", status_code=201, dependencies=_FOR_ADMINS)
def register(services: Services, given: NamedServer) -> NamedServer:
    """Register a server, or edit the one of that name. For admins. Planned experiments keep what they had."""
    settings = given.model_dump(mode="json", include=set(Server.model_fields))
    with services.database.write() as session:
        api_key = _api_key_to_store(given, registered(session).get(given.name))
        session.merge(PolicyServer(name=given.name, settings=settings | {"api_key": api_key}))
    return given.model_copy(update={"has_api_key": bool(api_key)})


@router.delete("", status_code=204, dependencies=_FOR_ADMINS)
def unregister(services: Services, name: Annotated[ServerName, Query()]) -> None:
    """Remove a server and its API key. For admins."""
    with services.database.write() as session:
        session.delete(found(session, PolicyServer, name))
