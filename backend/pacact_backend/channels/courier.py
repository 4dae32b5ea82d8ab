"""The web process's threads that send the queued messages."""

import logging
import threading

from sqlalchemy import select

from pacact_backend.channels.sending import Message, NotSentError, send
from pacact_backend.db.database import Database, now
from pacact_backend.db.models import Channel, OutgoingMessage
from pacact_backend.logs import surviving

log = logging.getLogger(__name__)

_POLL_S = 2.0


def deliver(database: Database, channel: Channel, message: Message, path: str) -> str | None:
    """Send a message with a link to a page, and record how that went. Return the reason if it failed."""
    linked = Message(message.title, f"{message.body}\n{channel.dashboard_url}{path}".strip())
    problem = None
    try:
        send(channel.address, linked)
    except NotSentError as error:
        problem = str(error)
        log.warning("Could not send a notice to the channel %s. %s", channel.name, problem)
    with database.write() as session:
        stored = session.get(Channel, channel.id)
        if stored is not None and stored.address == channel.address:
            stored.last_tried_at = now(session)
            stored.last_problem = problem
    return problem


class Courier:
    """Sends each queued message at most once.

    A message leaves the queue before it is sent, and is not tried again: a service that did not answer may
    still have posted it. Each channel has its own thread, so a dead one holds up no other, and no thread holds
    a transaction while it waits.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="courier", daemon=True)
        self._senders: dict[int, threading.Thread] = {}

    def start(self) -> None:
        """Start looking for messages."""
        self._thread.start()

    def stop(self) -> None:
        """Take no more messages, and give those under way a moment. The rest stay queued for the next start."""
        self._stopping.set()
        for thread in (self._thread, *self._senders.values()):
            thread.join(timeout=_POLL_S)

    def dispatch(self) -> list[threading.Thread]:
        """Start a sender for each channel that has messages and none at work, and return the new senders."""
        with self._database.read() as session:
            waiting = set(session.scalars(select(OutgoingMessage.channel_id).distinct()))
        busy = {channel_id: sender for channel_id, sender in self._senders.items() if sender.is_alive()}
        started = {}
        for channel_id in sorted(waiting - busy.keys()):
            sender = threading.Thread(target=self._drain, args=[channel_id], name="sender", daemon=True)
            sender.start()
            started[channel_id] = sender
        self._senders = busy | started
        return list(started.values())

    def _drain(self, channel_id: int) -> None:
        oldest = (
            select(OutgoingMessage).filter_by(channel_id=channel_id).order_by(OutgoingMessage.id).limit(1)
        )
        with surviving(log, "send notices"):
            while not self._stopping.is_set():
                with self._database.write() as session:
                    taken = session.scalar(oldest)
                    if taken is None:
                        return
                    channel = session.get_one(Channel, channel_id)
                    session.delete(taken)
                deliver(self._database, channel, Message(taken.title, taken.body), taken.path)

    def _run(self) -> None:
        while not self._stopping.wait(_POLL_S):
            with surviving(log, "look for notices to send"):
                self.dispatch()
