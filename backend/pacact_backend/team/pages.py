"""The pages of one's own account, and of the team."""

from fastapi import APIRouter, Request, Response

from pacact_backend.auth.access import Me
from pacact_backend.channels import routes as channels
from pacact_backend.db.models import Role
from pacact_backend.team import account, admin, servers
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render

router = APIRouter(include_in_schema=False)


@router.get("/account")
def own_account(request: Request, services: Services, user: Me) -> Response:
    tokens = account.tokens(services, user)
    return render(request, "account.html", tokens=tokens, channels=channels.own_channels(services, user))


@router.get("/team")
def team(request: Request, services: Services, user: Me) -> Response:
    is_admin = user.role == Role.ADMIN
    users = account.users(services)
    return render(
        request,
        "team.html",
        users=users,
        names={listed.id: listed.name for listed in users},
        invitations=admin.invitations(services) if is_admin else [],
        channels=channels.list_channels(services) if is_admin else [],
        dashboard_url=str(request.base_url).rstrip("/"),
        roles=list(Role),
        servers=servers.list_servers(services),
    )
