"""What every signed-in user, viewers too, may do to their own account."""

from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy import select, update

from pacact_backend.auth import access, passwords, service
from pacact_backend.auth.access import Me
from pacact_backend.auth.routes import address_of
from pacact_backend.auth.service import Kind
from pacact_backend.db.models import Credential, Notice, User
from pacact_backend.team import secrets
from pacact_backend.team.schemas import NewSecret, NewToken, NoticeItem, PasswordChange, SecretItem, UserItem
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id

router = APIRouter(tags=["account"])

_NOTICES_SHOWN = 30


@router.get("/me")
def me(user: Me) -> UserItem:
    return UserItem.model_validate(user)


@router.get("/users")
def users(services: Services) -> list[UserItem]:
    with services.database.read() as session:
        return [UserItem.model_validate(one) for one in session.scalars(select(User).order_by(User.name))]


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, services: Services) -> None:
    with services.database.write() as session:
        service.revoke(session, request.cookies.get(access.cookie_name(request), ""))
    response.delete_cookie(access.cookie_name(request))


@router.put("/me/password", status_code=204)
def change_password(
    request: Request, response: Response, services: Services, user: Me, given: PasswordChange
) -> None:
    """Signs every other browser out. `current` is not needed for a first password."""
    if user.password_hash and not passwords.verified(
        services.database, user.name, given.current, address_of(request)
    ):
        raise HTTPException(400, "The current password is wrong.")
    password_hash = passwords.hashed(given.new)
    with services.database.write() as session:
        passwords.replace(session, user, password_hash)
        if "authorization" not in request.headers:
            access.set_cookie(session, request, response, user)


@router.get("/me/tokens")
def tokens(services: Services, user: Me) -> list[SecretItem]:
    with services.database.read() as session:
        return secrets.listed(session, Credential.kind == Kind.TOKEN, Credential.user_id == user.id)


@router.post("/me/tokens", status_code=201)
def create_token(services: Services, user: Me, given: NewToken) -> NewSecret:
    """A token can do all that its user can."""
    with services.database.write() as session:
        secret = service.issue(session, user.id, Kind.TOKEN, given.label)
    return NewSecret(id=service.digest(secret)[: secrets.ID_LENGTH], secret=secret)


@router.delete("/me/tokens/{token_id}", status_code=204)
def revoke_token(services: Services, user: Me, token_id: secrets.SecretId) -> None:
    with services.database.write() as session:
        secrets.withdraw(session, token_id, Credential.kind == Kind.TOKEN, Credential.user_id == user.id)


@router.get("/me/notices")
def notices(services: Services, user: Me) -> list[NoticeItem]:
    """The latest, newest first: your runs that ended, and comments that name you."""
    query = select(Notice).where(Notice.user_id == user.id).order_by(Notice.id.desc()).limit(_NOTICES_SHOWN)
    with services.database.read() as session:
        return [NoticeItem.model_validate(one) for one in session.scalars(query)]


@router.post("/me/notices/{notice_id}/read", status_code=204)
def mark_read(services: Services, user: Me, notice_id: Id) -> None:
    """Marks this notice, and all before it."""
    with services.database.write() as session:
        session.execute(
            update(Notice).where(Notice.user_id == user.id, Notice.id <= notice_id).values(read=True)
        )
