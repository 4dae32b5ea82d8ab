"""`pacact serve`: the web app, and a worker that is kept running beside it."""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import uvicorn
from sqlalchemy import select

from pacact_backend import logs
from pacact_backend.app import create_app
from pacact_backend.auth import service as auth
from pacact_backend.db.database import Database
from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import Experiment, User
from pacact_backend.experiments.service import submit
from pacact_backend.settings import Settings
from pacact_engine.core.errors import PacactError
from pacact_engine.spec.resolve import resolve

DEMOS = (
    {
        "name": "contour-few-demos",
        "task": "contour",
        "demos": {"episodes": 10},
        "methods": ["act", "pac-act-plus"],
    },
    {"task": "contour"},
)
"""The weak start comes first, so that a newcomer watches its failures and force spikes go."""
_RESTART_DELAY_S = 2
_M_ARENA_MAX = -8

log = logging.getLogger(__name__)


@contextmanager
def _own_worker(settings: Settings) -> Iterator[None]:
    """The worker stops when its input closes, so it also ends if this process is killed."""
    stopping = threading.Event()
    command = [sys.executable, "-P", "-m", "pacact_worker", "--until-input-closes"]
    environment = {**os.environ, "PACACT_HOME": str(settings.home)}

    def run_worker() -> None:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, env=environment, start_new_session=True
        ) as worker:
            while worker.poll() is None and not stopping.wait(0.5):
                pass
        if not stopping.is_set():
            log.warning("The worker ended with status %s; starting another", worker.returncode)

    def keep_running() -> None:
        while not stopping.is_set():
            with logs.surviving(log, "start the worker"):
                run_worker()
            stopping.wait(_RESTART_DELAY_S)

    keeper = threading.Thread(target=keep_running, name="worker-keeper")
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()


def queue_demo(database: Database) -> None:
    """Submit the demo's experiments, unless there is an experiment already."""
    with database.read() as session:
        has_any = session.scalar(select(Experiment.id).limit(1))
    for spec in () if has_any else DEMOS:
        submit(database, resolve(spec), auth.OWNER_ID)


def _greet(settings: Settings, database: Database, port: int) -> None:
    """Logs are kept and passed around, so they get a sign-in link only while the owner has no other way in."""
    url = f"http://{next((name for name in settings.allowed_hosts if '*' not in name), '127.0.0.1')}:{port}"
    with database.write() as session:
        has_password = session.get_one(User, auth.OWNER_ID).password_hash
        way_in = (
            f"Open {url}"
            if has_password
            else f"Sign in with this link, which works once:\n\n  {auth.sign_in_link(session, url)}"
        )
    greeting = f"pacact keeps its data in {settings.store_url or settings.home}\n{way_in}\n"
    if settings.log_format == "json":
        log.info(" ".join(greeting.split()))
    else:
        print(greeting, flush=True)


def _share_heaps() -> None:
    """Arrow and glibc each keep a heap for every thread, and forty request threads would come to hold 400 MB."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 2)


def serve(settings: Settings, host: str, port: int, with_worker: bool, demo: bool) -> None:
    _share_heaps()
    logs.configure(settings.log_format)
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise PacactError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None
    # Accepted sockets inherit this. Without it, each small answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    database = open_database(settings)
    app = create_app(settings, database)
    if demo:
        queue_demo(database)
    _greet(settings, database, listener.getsockname()[1])
    # uvicorn raises a signal again once it has shut down. By default that would end us before the worker.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # No access log: it would record sign-in links.
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    with suppress(KeyboardInterrupt), _own_worker(settings) if with_worker else nullcontext():
        uvicorn.Server(config).run([listener])
