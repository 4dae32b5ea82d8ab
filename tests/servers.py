"""Real Postgres, Redis and `pacact serve`, started on loopback for the tests that ask for them."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psycopg
import pytest
import redis

from tests.samples import PACACT, pacact


def missing(reason):
    """A test that lacks a part of the system is skipped, except in CI, where it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return missing(f"{names[0]} is not on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, timeout_s=180, errors=()):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except errors:
            pass
        time.sleep(0.1)
    raise TimeoutError(f"Gave up waiting for {what}")


@contextmanager
def running(command, stop=signal.SIGTERM, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


@pytest.fixture(scope="session")
def postgres_server():
    initdb, postgres, port = program("initdb"), program("postgres"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run(
            [initdb, "-D", "data", "-U", "pacact", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"],
            check=True,
            **options,
        )
        command = [postgres, "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with running(command, signal.SIGINT, **options):
            url = f"postgresql://pacact@127.0.0.1:{port}"
            with wait_for(
                lambda: psycopg.connect(f"{url}/postgres", autocommit=True), "Postgres", 60, psycopg.Error
            ) as admin:
                yield url, admin


@pytest.fixture
def postgres_url(postgres_server):
    url, admin = postgres_server
    name = f"test_{uuid.uuid4().hex}"
    admin.execute(f"CREATE DATABASE {name}")
    return f"{url}/{name}"


@pytest.fixture
def redis_url(tmp_path):
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with running(command, cwd=tmp_path, stdout=subprocess.DEVNULL), redis.Redis("127.0.0.1", port) as client:
        wait_for(client.ping, "Redis", 30, redis.ConnectionError)
        yield f"redis://127.0.0.1:{port}/0"


class Server:
    def __init__(self, process, home, link, api):
        self.process, self.home, self.link, self.api = process, home, link, api
        self.url = link.split("/sign-in")[0]

    def submit(self, spec):
        response = self.api.post("/experiments", json=spec)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def show(self, experiment):
        return self.api.get(f"/experiments/{experiment}").json()

    def ended(self, experiment):
        wait_for(lambda: self.show(experiment)["state"] not in ("queued", "running"), "the experiment's end")
        return self.show(experiment)


@contextmanager
def serving(home, *arguments, **settings):
    environment = os.environ | {f"PACACT_{name.upper()}": str(value) for name, value in settings.items()}
    command = [PACACT, "serve", "--home", home, "--port", "0", *arguments]
    with running(
        command, env=environment, stdout=subprocess.PIPE, text=True, cwd=Path(home).parent
    ) as process:
        link = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
        token = pacact("token", "create", "--home", home, env=environment).stdout.strip()
        base_url = link.split("/sign-in")[0] + "/api/v1"
        with httpx2.Client(
            base_url=base_url, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
        ) as api:
            yield Server(process, Path(home), link, api)
