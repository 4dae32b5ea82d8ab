import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from pwdlib import PasswordHash
from pwdlib.hashers.argon2 import Argon2Hasher
from sqlalchemy import select, update

from pacact_backend.auth import passwords
from pacact_backend.db.database import now
from pacact_backend.db.models import SignInAttempt, User
from tests.people import person
from tests.samples import pacact

API = "/api/v1"
PASSWORD = "긴 비밀번호 a long one"
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


@pytest.fixture
def quick_hashes(monkeypatch):
    """Argon2 at its least cost, for tests that count attempts."""
    monkeypatch.setattr(passwords, "_hasher", PasswordHash([Argon2Hasher(time_cost=1, memory_cost=64)]))


def browser_of(client):
    return TestClient(client.app, base_url="http://localhost", headers={"Origin": "http://localhost"})


def invite(client, role="member"):
    return client.post(f"{API}/invitations", json={"role": role}).json()["secret"].partition("code=")[2]


def joined(client, name="First", role="member"):
    browser = browser_of(client)
    assert browser.post(
        f"{API}/join", json={"code": invite(client, role), "name": name, "password": PASSWORD}
    ).is_success
    return browser


def sign_in(client, password=PASSWORD, name="first"):
    return browser_of(client).post(f"{API}/sign-in", json={"name": name, "password": password})


def test_an_invitation_makes_one_account_with_its_role_and_an_argon2_password(client, database):
    code, browser = invite(client, "viewer"), browser_of(client)

    def join(name, password=PASSWORD):
        return browser.post(
            f"{API}/join", json={"code": code, "name": name, "password": password}
        ).status_code

    assert [join("OWNER"), join("two words"), join("first", "short"), join(" First "), join("second")] == [
        409,
        422,
        422,
        201,
        404,
    ]
    assert browser.get(f"{API}/me").json() == {"id": 2, "name": "first", "role": "viewer", "active": True}
    with database.read() as session:
        assert session.get(User, 2).password_hash.startswith("$argon2id$")
    assert sign_in(client, unicodedata.normalize("NFD", PASSWORD), "FIRST").status_code == 200
    assert sign_in(client, "decoy", "owner").status_code == 401


@sqlite_only
def test_a_withdrawn_invitation_and_those_of_a_former_admin_are_void(client, quick_hashes):
    first, admin = invite(client), joined(client, role="admin")
    second = invite(admin, "admin")
    client.delete(f"{API}/invitations/{client.get(f'{API}/invitations').json()[0]['id']}")
    client.patch(f"{API}/users/2", json={"role": "member"})
    assert [client.get("/join", params={"code": code}).status_code for code in (first, second)] == [404, 404]
    assert client.patch(f"{API}/users/1", json={"active": False}).status_code == 409


def test_guesses_are_limited_even_side_by_side_until_time_passes(client, database, quick_hashes):
    joined(client)
    with ThreadPoolExecutor(8) as pool:
        answers = sorted(pool.map(lambda _: sign_in(client, "wrong").status_code, range(8)))
    assert answers == [401] * 5 + [429] * 3
    assert 0 < int(sign_in(client).headers["retry-after"]) <= 900
    with database.write() as session:
        session.execute(update(SignInAttempt).values(at=SignInAttempt.at - 901))
    assert sign_in(client).status_code == 200


def test_guesses_from_a_shared_address_are_slowed_but_keep_nobody_else_out(client, database, quick_hashes):
    joined(client)
    joined(client, "second")
    with database.write() as session:
        for index in range(50):
            session.add(SignInAttempt(name=f"guess{index}", address="testclient", at=now(session)))
    assert [sign_in(client, password).status_code for password in ("a slip", PASSWORD)] == [401, 200]
    assert [sign_in(client, "wrong", "second").status_code for _ in range(3)] == [401, 401, 429]
    with database.write() as session:
        passwords.replace(session, session.get(User, 3), passwords.hashed("after a reset"))
    assert sign_in(client, "after a reset", "second").status_code == 200


@sqlite_only
def test_a_new_password_or_a_reset_signs_other_browsers_out(client, settings, quick_hashes):
    first, second = joined(client), browser_of(client)
    second.cookies = sign_in(client).cookies
    assert (
        first.put(f"{API}/me/password", json={"current": "wrong", "new": "another long one"}).status_code
        == 400
    )
    assert (
        first.put(f"{API}/me/password", json={"current": PASSWORD, "new": "another long one"}).status_code
        == 204
    )
    assert [one.get(f"{API}/me").status_code for one in (first, second)] == [200, 401]
    reset = pacact("user", "reset-password", "First", "--home", settings.home).stdout.strip()
    assert [first.get(f"{API}/me").status_code, sign_in(client, reset).status_code] == [401, 200]


def test_a_token_ends_when_its_owner_revokes_it_or_is_switched_off(client, database):
    member = person(database, "first")
    made = client.post(f"{API}/me/tokens", json={"label": "laptop"}, headers=member).json()
    token = {"Authorization": f"Bearer {made['secret']}"}
    assert made["secret"] not in client.get(f"{API}/me/tokens", headers=token).text
    assert client.delete(f"{API}/me/tokens/{made['id']}").status_code == 404
    assert client.delete(f"{API}/me/tokens/{made['id']}", headers=member).status_code == 204
    assert [client.get(f"{API}/me", headers=one).status_code for one in (token, member)] == [401, 200]
    for active in (False, True):
        client.patch(f"{API}/users/2", json={"active": active})
        assert client.get(f"{API}/me", headers=member).status_code == 401
    with database.read() as session:
        assert session.scalars(select(User.active)).all() == [True, True]
