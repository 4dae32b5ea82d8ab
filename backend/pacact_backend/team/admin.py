"""What only an admin may do: invite people, and change their roles."""

from fastapi import APIRouter, HTTPException, Request

from pacact_backend.auth import service
from pacact_backend.auth.access import Me
from pacact_backend.auth.service import OWNER_ID, Kind
from pacact_backend.db.models import Credential, Role, User
from pacact_backend.team import secrets
from pacact_backend.team.schemas import NewInvitation, NewSecret, SecretItem, UserChange, UserItem
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.schemas import Id

router = APIRouter(tags=["admin"])


@router.patch("/users/{user_id}")
def change_user(services: Services, user_id: Id, given: UserChange) -> UserItem:
    """An account that is switched off loses its sessions and tokens, and keeps its work."""
    with services.database.write() as session:
        user = found(session, User, user_id)
        for name, value in given.model_dump(exclude_none=True).items():
            setattr(user, name, value)
        if user.role != Role.ADMIN or not user.active:
            if user_id == OWNER_ID:
                raise HTTPException(
                    409, "The owner stays an active admin, so that the team cannot be locked out."
                )
            service.revoke_all(session, user_id, *([Kind.INVITATION] if user.active else Kind))
        return UserItem.model_validate(user)


@router.get("/invitations")
def invitations(services: Services) -> list[SecretItem]:
    with services.database.read() as session:
        return secrets.listed(session, Credential.kind == Kind.INVITATION)


@router.post("/invitations", status_code=201)
def invite(request: Request, services: Services, user: Me, given: NewInvitation) -> NewSecret:
    """A link that makes one account, within a week."""
    with services.database.write() as session:
        code = service.issue(session, user.id, Kind.INVITATION, given.role)
    return NewSecret(
        id=service.digest(code)[: secrets.ID_LENGTH], secret=f"{request.base_url}join?code={code}"
    )


@router.delete("/invitations/{invitation_id}", status_code=204)
def withdraw(services: Services, invitation_id: secrets.SecretId) -> None:
    with services.database.write() as session:
        secrets.withdraw(session, invitation_id, Credential.kind == Kind.INVITATION)
