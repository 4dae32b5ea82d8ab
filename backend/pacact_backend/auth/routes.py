"""Signing in and out, and the dependency that every other route stands behind."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pacact_backend.auth import service
from pacact_backend.auth.service import Kind
from pacact_backend.web.dependencies import Services
from pacact_backend.web.guards import SAFE_METHODS
from pacact_backend.web.templates import render

router = APIRouter(include_in_schema=False)
_bearer = HTTPBearer(auto_error=False, description="A token from `pacact token create`.")


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two servers on one machine would sign each other out."""
    return f"pacact_{request.url.port or 'session'}"


def _identify(request: Request, services: Services, token: HTTPAuthorizationCredentials | None) -> int | None:
    secret = token.credentials if token else request.cookies.get(_cookie_name(request))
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
) -> int:
    if (user_id := _identify(request, services, token)) is None:
        message = "Sign in, or send a token from `pacact token create` as `Authorization: Bearer TOKEN`."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    return user_id


UserId = Annotated[int, Depends(signed_in)]


@router.get("/sign-in")
def sign_in(request: Request, services: Services, code: str = "") -> Response:
    response = RedirectResponse("/", 303)
    if code:
        with services.database.write() as session:
            if user_id := service.identify(session, code, Kind.LINK):
                service.revoke(session, code)
                cookie = service.issue(session, user_id, Kind.COOKIE)
                max_age, secure = service.LIFETIME_S[Kind.COOKIE], request.url.scheme == "https"
                response.set_cookie(_cookie_name(request), cookie, max_age, secure=secure, httponly=True)
                return response
    if _identify(request, services, None):
        return response
    return render(request, "sign_in.html", 401 if code else 200, spent=bool(code))


@router.post("/sign-out", dependencies=[Depends(signed_in)])
def sign_out(request: Request, services: Services) -> Response:
    with services.database.write() as session:
        service.revoke(session, request.cookies.get(_cookie_name(request), ""))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(_cookie_name(request))
    return response
