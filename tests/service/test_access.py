import re
import subprocess
import sys

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select, update

from pacact_backend.auth import service as auth
from pacact_backend.db.models import Credential
from tests.people import person

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
SPEC = {"task": "contour"}


def new_link(database):
    with database.write() as session:
        return auth.sign_in_link(session, "http://localhost")


PUBLIC = {"/healthz", "/sign-in", "/join", "/api/v1/sign-in", "/api/v1/join"}
FOR_ADMINS = re.compile(
    r"PATCH /api/v1/users|DELETE /api/v1/experiments|\w+ /api/v1/(invitations|channels)|[PD]\w+ /api/v1/servers"
)
FOR_VIEWERS = re.compile(r"GET (?!.*/edit$)|\w+ /api/v1/(me/|sign-out)")


@pytest.mark.parametrize("role", [None, "wrong token", "viewer", "member", "admin"])
def test_every_route_answers_each_role_as_it_should(stranger, database, role):
    routes = [
        (method, route.path)
        for route in iter_route_contexts(stranger.app.routes)
        for method in route.methods or ()
    ]
    assert len(routes) > 70
    assert {path for _, path in routes} >= PUBLIC | {"/queue", "/api/v1/compare/tables/{name}.{extension}"}
    if role:
        stranger.headers.update(
            {"Authorization": "Bearer wrong"} if role == "wrong token" else person(database, "x", role)
        )
    for method, path in routes:
        response, call = stranger.request(method, re.sub(r"{\w+}", "1", path)), f"{method} {path}"
        if path in PUBLIC:
            assert response.status_code in (200, 404, 422), call
        elif role in (None, "wrong token"):
            sent_to = response.headers.get("location", "").partition("?")[0]
            assert (response.status_code, sent_to) == (
                (401, "") if path.startswith("/api/") else (303, "/sign-in")
            ), call
        else:
            allowed = role == "admin" or (
                not FOR_ADMINS.match(call) and (role == "member" or FOR_VIEWERS.match(call))
            )
            assert response.status_code not in (401, 403) if allowed else response.status_code == 403, call


def test_signing_in_leads_back_to_the_page_that_was_asked_for_but_never_off_the_site(stranger, database):
    asked = stranger.get("/reports/7?a=1").headers["location"]
    stranger.get(new_link(database))
    assert stranger.get(asked).headers["location"] == "/reports/7?a=1"
    for elsewhere in ("//other.test", "/\\other.test", "https://other.test", "/\t/other.test"):
        assert stranger.get("/sign-in", params={"next": elsewhere}).headers["location"] == "/"


def test_a_form_that_is_sent_without_a_sign_in_leads_back_to_its_page(stranger):
    answer = stranger.post(
        "/experiments/new", headers={"Referer": "http://localhost/experiments/new?clone=3"}
    )
    assert answer.headers["location"] == "/sign-in?next=%2Fexperiments%2Fnew%3Fclone%3D3"


def test_a_link_works_once_and_signing_out_ends_the_cookie(stranger, database):
    link = new_link(database)
    assert re.search("HttpOnly.*SameSite=lax", stranger.get(link).headers["set-cookie"])
    cookies = dict(stranger.cookies)
    assert stranger.get("/experiments").status_code == 200
    stranger.post("/api/v1/sign-out", headers={"Origin": "http://localhost"})
    stranger.cookies.update(cookies)
    assert (stranger.get("/experiments").status_code, stranger.get(link).status_code) == (303, 401)


def test_secrets_are_stored_hashed_expire_and_serve_one_purpose(stranger, database):
    link = new_link(database)
    code = link.partition("=")[2]
    assert stranger.get("/api/v1/experiments", headers={"Authorization": f"Bearer {code}"}).status_code == 401
    with database.write() as session:
        assert code.removeprefix("pacact_") not in session.scalars(select(Credential.digest)).one()
        session.execute(update(Credential).values(expires_at=Credential.expires_at - 86_401))
    assert stranger.get(link).status_code == 401


def test_a_cookie_changes_nothing_from_another_site(stranger, database):
    stranger.get(new_link(database))
    for origin, status in [
        (None, 403),
        ("null", 403),
        ("http://localhost:1", 403),
        ("http://localhost", 201),
    ]:
        headers = {"Origin": origin} if origin else {}
        assert stranger.post("/api/v1/experiments", json=SPEC, headers=headers).status_code == status
    assert stranger.get("/api/v1/experiments").json()["total"] == 1


def test_an_unknown_host_is_refused_and_pages_carry_a_policy(client):
    assert client.get("/experiments", headers={"Host": "other.test"}).status_code == 400
    assert "default-src 'self'" in client.get("/experiments").headers["content-security-policy"]


def test_the_web_and_worker_processes_never_load_torch_or_mujoco(settings):
    program = f"""
import sys
import pacact_backend.cli, pacact_worker.worker
import pacact_engine.analysis.figures.printing
from pacact_backend import serving
settings = serving.Settings(home={str(settings.home)!r})
database = serving.open_database(settings)
serving.create_app(settings, database).openapi()
serving.submit(database, serving.resolve({SPEC}), 1)
print(sorted({{"torch", "mujoco", "fastapi"}} & set(sys.modules)))
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
        == "['fastapi']\n"
    )
