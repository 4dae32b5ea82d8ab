import re
import subprocess
import sys

import pytest
from sqlalchemy import select, update

from pacact_backend.auth import service as auth
from pacact_backend.db.models import Credential
from pacact_backend.experiments import pages

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
SPEC = {"task": "contour"}


def new_link(database):
    with database.write() as session:
        return auth.sign_in_link(session, "http://localhost")


def test_every_route_but_the_health_check_needs_a_sign_in(stranger):
    routes = [
        (method, path) for path, methods in stranger.app.openapi()["paths"].items() for method in methods
    ]
    routes += [(method, route.path) for route in pages.router.routes for method in route.methods]
    routes += [("get", "/openapi.json"), ("get", "/api/v1/openapi.json"), ("post", "/sign-out")]
    assert len(routes) > 25
    for method, path in routes:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            response = stranger.request(method, re.sub(r"{\w+}", "1", path), headers=headers)
            expected = (
                (200, None)
                if path == "/healthz"
                else (401, None)
                if path.startswith("/api/")
                else (303, "/sign-in")
            )
            assert (response.status_code, response.headers.get("location")) == expected, path


def test_a_link_works_once_and_signing_out_ends_the_cookie(stranger, database):
    link = new_link(database)
    assert re.search("HttpOnly.*SameSite=lax", stranger.get(link).headers["set-cookie"])
    cookies = dict(stranger.cookies)
    assert stranger.get("/experiments").status_code == 200
    stranger.post("/sign-out", headers={"Origin": "http://localhost"})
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
