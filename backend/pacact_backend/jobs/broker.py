"""Celery, used only to wake idle workers at once. The database says what there is to do."""

import os
import sqlite3
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

from celery import Celery
from filelock import FileLock
from kombu import Connection, Queue

from pacact_backend.settings import Settings
from pacact_engine.core.errors import PacactError

CPU, GPU = "cpu", "gpu"
WAKE_TASK = "pacact.wake"
_SOCKET_TIMEOUT_S = 5
_VERIFYING = {"ssl_cert_reqs": ("required", "CERT_REQUIRED"), "ssl_check_hostname": ("true", "True")}
"""The values of a URL's options that leave the certificate checked. To kombu, any misspelling means "none"."""


def _connect_to_file(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=30, check_same_thread=False)


class Broker:
    """The queues of wake-up messages, in Redis or in a SQLite file in the home folder."""

    def __init__(self, settings: Settings) -> None:
        self.app = Celery("pacact", set_as_current=False)
        self.app.conf.update(
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            task_queues=[Queue(CPU), Queue(GPU)],
            task_default_queue=CPU,
            task_acks_late=True,
            task_ignore_result=True,
            task_publish_retry=False,
            accept_content=["json"],
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
        )
        self._file: Path | None = None
        if settings.broker_url:
            self._use_redis(settings.broker_url, settings.visibility_timeout_s)
        else:
            self._use_file(settings.home / "broker.db")

    def _use_redis(self, url: str, visibility_timeout_s: float) -> None:
        if not url.startswith(("redis://", "rediss://", "redis+socket://")):
            raise PacactError("PACACT_BROKER_URL must look like redis://host:6379/0")
        for name, value in parse_qsl(urlsplit(url).query):
            if name in _VERIFYING and value not in _VERIFYING[name]:
                raise PacactError(
                    f"PACACT_BROKER_URL: with {name}={value}, Redis's certificate would go unchecked. Remove it. "
                    "To trust a certificate authority of your own, add ssl_ca_certs=/path/to/ca.pem."
                )
        self.app.conf.broker_url = url
        self.app.conf.broker_transport_options = {
            "socket_timeout": _SOCKET_TIMEOUT_S,
            "socket_connect_timeout": _SOCKET_TIMEOUT_S,
            "visibility_timeout": visibility_timeout_s,
        }
        if url.startswith("rediss://"):
            # Given no option, kombu checks nothing. Given any, redis-py checks the certificate and its host name.
            self.app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}

    def _use_file(self, path: Path) -> None:
        from kombu.transport.sqlalchemy import Transport

        self._file = path
        # This transport passes its options on to SQLAlchemy, so the interval has to be set on the class.
        Transport.polling_interval = 0.2
        # A path may hold any character, so the URL only names the engine, and `creator` opens the file.
        self.app.conf.broker_url = f"sqla+sqlite:///{quote(os.fsencode(path))}"
        self.app.conf.broker_transport_options = {"creator": partial(_connect_to_file, path)}
        # Two processes that create the tables and queues at once would collide.
        with FileLock(f"{path}.lock"):
            for queue in (CPU, GPU):
                self.waiting(queue)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self.app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            channel = connection.default_channel
            try:
                yield connection
            finally:
                if self._file:
                    # kombu never closes a channel's session, which would keep its place in the engine's pool.
                    channel.session.close()

    def waiting(self, queue: str) -> int:
        """Count the messages that no worker has taken yet."""
        with self._connection() as connection:
            return connection.default_channel.queue_declare(queue).message_count

    def wake(self, queue: str, job_id: str) -> None:
        """Send one message. The worker that takes it claims whichever job is next, not necessarily this one."""
        with self._connection() as connection:
            self.app.send_task(WAKE_TASK, [job_id], queue=queue, connection=connection)

    def eviction_policy(self) -> str:
        """Return Redis's `maxmemory-policy`."""
        with self._connection() as connection:
            return connection.default_channel.client.info("memory")["maxmemory_policy"]

    def prune(self) -> None:
        """Delete delivered messages, which the embedded transport would keep for ever."""
        if self._file:
            with closing(_connect_to_file(self._file)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE NOT visible")
