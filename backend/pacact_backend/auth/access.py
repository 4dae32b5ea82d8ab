"""The dependencies that routes stand behind."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.orm import Session

from pacact_backend.auth import service
from pacact_backend.auth.service import Kind
from pacact_backend.db.models import Role, User
from pacact_backend.web.dependencies import Services
from pacact_backend.web.guards import SAFE_METHODS

_bearer = HTTPBearer(
    auto_error=False, description="A token from your account's page, or `pacact token create`."
)


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two servers on one machine would sign each other out."""
    return f"pacact_{request.url.port or 'session'}"


def set_cookie(session: Session, request: Request, response: Response, user: User) -> None:
    cookie, secure = service.issue(session, user.id, Kind.COOKIE), request.url.scheme == "https"
    response.set_cookie(
        cookie_name(request), cookie, service.LIFETIME_S[Kind.COOKIE], secure=secure, httponly=True
    )


def identify(request: Request, services: Services, token: HTTPAuthorizationCredentials | None) -> User | None:
    secret = token.credentials if token else request.cookies.get(cookie_name(request))
    if not secret:
        return None
    if not token and request.method not in SAFE_METHODS and "origin" not in request.headers:
        raise HTTPException(403, "A request that changes something needs an Origin header or an API token.")
    with services.database.read() as session:
        return service.identify(session, secret, Kind.TOKEN if token else Kind.COOKIE)


def signed_in(
    request: Request,
    services: Services,
    token: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> User:
    if (user := identify(request, services, token)) is None:
        message = "Sign in, or send an API token as `Authorization: Bearer TOKEN`."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    request.state.user = user
    return user


Me = Annotated[User, Depends(signed_in)]


def require_member(user: User) -> None:
    """Refuse a viewer."""
    if user.role == Role.VIEWER:
        raise HTTPException(403, "A viewer can read and export, but not change anything. Ask an admin.")


async def members_write(request: Request, user: Me) -> None:
    """The usual rule: viewers read, and members write."""
    if request.method not in SAFE_METHODS:
        require_member(user)


async def check_before_reading(request: Request) -> None:
    """Apply the usual rule before a large body is read into memory."""
    if request.method not in SAFE_METHODS:
        token = await _bearer(request)
        require_member(await run_in_threadpool(signed_in, request, request.app.state.parts, token))


async def admins_only(user: Me) -> None:
    if user.role != Role.ADMIN:
        raise HTTPException(403, "This needs an admin.")


def require_author(user: User, author_id: int) -> None:
    if user.id != author_id and user.role != Role.ADMIN:
        raise HTTPException(403, "Only its author or an admin can do this.")
