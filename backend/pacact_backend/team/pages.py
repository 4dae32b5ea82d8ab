"""The pages of one's own account, and of the team."""

from fastapi import APIRouter, Request, Response

from pacact_backend.auth.access import Me
from pacact_backend.db.models import Role
from pacact_backend.team import account, admin, servers
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render

router = APIRouter(include_in_schema=False)


@router.get("/account")
def own_account(request: Request, services: Services, user: Me) -> Response:
    return render(request, "account.html", tokens=account.tokens(services, user))


@router.get("/team")
def team(request: Request, services: Services, user: Me) -> Response:
    invitations = admin.invitations(services) if user.role == Role.ADMIN else []
    return render(
        request,
        "team.html",
        users=account.users(services),
        invitations=invitations,
        roles=list(Role),
        servers=servers.list_servers(services),
    )
