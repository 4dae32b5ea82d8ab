"""Celery, used only to wake workers. The database says what there is to do."""

import sqlite3
from contextlib import closing

from celery import Celery
from filelock import FileLock
from kombu import Queue

from pacact_backend.settings import Settings
from pacact_engine.core.errors import PacactError

CPU, GPU = "cpu", "gpu"
WAKE_TASK = "pacact.wake"
_SOCKET_TIMEOUT_S = 5


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._file = None if settings.broker_url else settings.home / "broker.db"
        if settings.broker_url and not settings.broker_url.startswith(
            ("redis://", "rediss://", "redis+socket://")
        ):
            raise PacactError("PACACT_BROKER_URL must look like redis://host:6379/0")
        self.app = Celery("pacact", set_as_current=False)
        self.app.conf.update(
            broker_url=settings.broker_url or f"sqla+sqlite:///{self._file}",
            broker_transport_options={
                "socket_timeout": _SOCKET_TIMEOUT_S,
                "socket_connect_timeout": _SOCKET_TIMEOUT_S,
                "visibility_timeout": settings.visibility_timeout_s,
            },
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
        if self._file:
            self._embed()

    def _embed(self) -> None:
        from kombu.transport.sqlalchemy import Transport

        # This transport passes its options on to SQLAlchemy, so the interval has to be set on the class.
        Transport.polling_interval = 0.2
        self.app.conf.broker_transport_options = {"connect_args": {"timeout": 30}}
        # Two processes that create the tables and queues at once would collide.
        with FileLock(f"{self._file}.lock"):
            for queue in (CPU, GPU):
                self.waiting(queue)

    def waiting(self, queue: str) -> int:
        """Messages that no worker has taken yet."""
        with self.app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            return connection.default_channel.queue_declare(queue).message_count

    def wake(self, queue: str, job_id: str) -> None:
        with self.app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            self.app.send_task(WAKE_TASK, [job_id], queue=queue, connection=connection)

    def prune(self) -> None:
        """The embedded transport keeps delivered messages for ever."""
        if self._file:
            with closing(sqlite3.connect(self._file, timeout=30)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE NOT visible")
