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
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil
import psycopg
import pytest
import redis

from pacact_backend.auth import service as auth
from pacact_backend.db.migrate import open_database
from pacact_backend.settings import Settings
from tests.samples import PACACT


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


def wait_for(condition, what, timeout_s=180, errors=(), every_s=0.1):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except errors:
            pass
        time.sleep(every_s)
    raise TimeoutError(f"Gave up waiting for {what}")


@contextmanager
def running(command, stop=signal.SIGTERM, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


class Process:
    """A program that a test can stop and start again."""

    def __init__(self, command, ready=None, stop=signal.SIGTERM, **options):
        self._command, self._ready, self._stop, self._options = command, ready, stop, options
        self.process = None

    def start(self):
        self.process = subprocess.Popen(self._command, **self._options)
        if self._ready:
            wait_for(
                self._ready,
                self._command[0],
                60,
                (OSError, psycopg.Error, redis.RedisError, httpx2.HTTPError),
            )
        return self

    def stop(self, how=None):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(how or self._stop)
        return self.process.wait(90)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


@contextmanager
def postgres(port, password=None):
    """Yields the process and its URL. The user is `pacact`."""
    url = f"postgresql://pacact@127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        Path(folder, "password").write_text(password or "unused")
        access = ["-U", "pacact", "-A", "scram-sha-256" if password else "trust", "--pwfile", "password"]
        subprocess.run(
            [program("initdb"), "-D", "data", *access, "-E", "UTF8", "--no-locale", "-N"],
            check=True,
            **options,
        )
        command = [program("postgres"), "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]

        def ready():
            with psycopg.connect(f"{url}/postgres", password=password):
                return True

        with Process(command, ready, signal.SIGINT, **options) as process:
            yield process, url


def redis_process(port, folder, arguments=("--save", ""), password=None):
    def ready():
        with redis.Redis("127.0.0.1", port, password=password) as client:
            return client.ping()

    command = [program("redis-server"), *arguments, "--bind", "127.0.0.1", "--port", str(port)]
    return Process(command, ready, cwd=folder, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def postgres_server():
    with postgres(free_port()) as (_, url), psycopg.connect(f"{url}/postgres", autocommit=True) as admin:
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
    with redis_process(port, tmp_path):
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
        def once_ended():
            shown = self.show(experiment)
            return shown["state"] not in ("queued", "running") and shown

        return wait_for(once_ended, "the experiment's end", every_s=0.3)


def client(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=f"{url}/api/v1", headers=headers, timeout=120, trust_env=False)


def owners_token(**settings):
    database = open_database(Settings(**settings))
    with database.write() as session:
        token = auth.issue(session, auth.OWNER_ID, auth.Kind.TOKEN)
    database.engine.dispose()
    return token


def environment_for(**settings):
    return os.environ | {f"PACACT_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def serving(home, *arguments, variables=(), **settings):
    """Runs `pacact serve`. `variables` are added to its environment."""
    environment = environment_for(**settings) | dict(variables)
    command = [PACACT, "serve", "--home", home, "--port", "0", *arguments]
    with running(
        command, env=environment, stdout=subprocess.PIPE, text=True, cwd=Path(home).parent
    ) as process:
        link = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
        token = owners_token(home=home, **settings)
        with client(link.split("/sign-in")[0], token) as api:
            yield Server(process, Path(home), link, api)


@contextmanager
def policy_server(checkpoint, *arguments):
    """Yields the address of `pacact policy serve`."""
    command = [PACACT, "policy", "serve", checkpoint, "--port", "0", *arguments]
    with running(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().split()[-1]


def alive(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return list(filter(is_alive, processes))
