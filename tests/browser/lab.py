"""An app without a worker, for tests that end sign-ins or need experiments that stay queued."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from pacact_backend.app import create_app
from pacact_backend.auth import passwords
from pacact_backend.auth import service as auth
from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import User
from pacact_backend.settings import Settings
from tests.browser.texts import PASSWORD
from tests.servers import client

OWNER, MEMBER = 1, 2


class Lab:
    def __init__(self, url, database, api):
        self.url, self.database, self.api = url, database, api

    def link(self, user_id):
        with self.database.write() as session:
            return auth.sign_in_link(session, self.url, user_id)

    def expire(self, user_id):
        with self.database.write() as session:
            auth.revoke_all(session, user_id, auth.Kind.COOKIE)

    def queued_experiment(self):
        spec = {"task": "contour", "methods": ["act", "pac-act"], "device": "gpu"}
        return f"/experiments/{self.api.post('/experiments', json=spec).json()['id']}"


@contextmanager
def running_lab(home):
    settings = Settings(home=home)
    database = open_database(settings)
    with database.write() as session:
        session.add(User(name="member", role="member", active=True, password_hash=passwords.hashed(PASSWORD)))
        token = auth.issue(session, OWNER, auth.Kind.TOKEN)
    server = uvicorn.Server(uvicorn.Config(create_app(settings, database), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        with client(url, token) as api:
            yield Lab(url, database, api)
        server.should_exit = True
        thread.join()
    database.engine.dispose()


def sign_in_as_member(page):
    page.get_by_label("Name").fill("member")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
