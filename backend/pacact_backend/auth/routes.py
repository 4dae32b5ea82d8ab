"""The routes that need no sign-in: signing in, and taking up an invitation."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import select

from pacact_backend.auth import access, passwords, service
from pacact_backend.auth.service import Kind
from pacact_backend.db.models import User
from pacact_backend.team.schemas import Joining, SigningIn, UserItem
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render

router = APIRouter(tags=["signing in"])


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


@router.get("/sign-in", include_in_schema=False)
def sign_in_page(request: Request, services: Services, code: str = "", next: str = "") -> Response:
    """`next` is followed only within this site."""
    destination = next if next.startswith("/") and next[1:2].isalpha() else "/"
    response = RedirectResponse(destination, 303)
    if code:
        with services.database.write() as session:
            if user := service.identify(session, code, Kind.LINK):
                service.revoke(session, code)
                access.set_cookie(session, request, response, user)
                return response
    if access.identify(request, services, None):
        return response
    return render(request, "sign_in.html", 401 if code else 200, spent=bool(code), destination=destination)


@router.get("/join", include_in_schema=False)
def join_page(request: Request, services: Services, code: str = "") -> Response:
    with services.database.read() as session:
        invitation = service.live(session, code, Kind.INVITATION)
    return render(
        request, "join.html", 200 if invitation else 404, role=invitation and invitation.label, code=code
    )


@router.post("/api/v1/sign-in")
def sign_in(request: Request, response: Response, services: Services, given: SigningIn) -> UserItem:
    """Sets a cookie. Five wrong passwords close a name for 15 minutes."""
    if not (user := passwords.verified(services.database, given.name, given.password, address_of(request))):
        raise HTTPException(401, "The name or the password is wrong.")
    with services.database.write() as session:
        access.set_cookie(session, request, response, user)
    return UserItem.model_validate(user)


@router.post("/api/v1/join", status_code=201)
def join(request: Request, response: Response, services: Services, given: Joining) -> UserItem:
    """Make an account with an invitation's code, which works once. Sets a cookie."""
    spent = HTTPException(404, "This invitation has been used or withdrawn, or is over a week old.")
    with services.database.read() as session:
        if not service.live(session, given.code, Kind.INVITATION):
            raise spent
    password_hash = passwords.hashed(given.password)
    with services.database.write() as session:
        if not (invitation := service.live(session, given.code, Kind.INVITATION)):
            raise spent
        if session.scalar(select(User.id).where(User.name == given.name)):
            raise HTTPException(409, f"The name {given.name} is taken.")
        user = User(name=given.name, role=invitation.label, password_hash=password_hash, active=True)
        session.add(user)
        session.delete(invitation)
        session.flush()
        access.set_cookie(session, request, response, user)
    return UserItem.model_validate(user)
