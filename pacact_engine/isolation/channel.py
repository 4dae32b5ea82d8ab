"""Messages between a process and its child: a length, and then MessagePack."""

import socket
from typing import Any

from pacact_engine.core.packing import from_bytes, to_bytes

_LENGTH_BYTES = 8


class Channel:
    """One end of a socket pair. Waiting longer than the socket's timeout raises `TimeoutError`."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._reader = connection.makefile("rb")

    def send(self, message: Any) -> None:
        """Send one message."""
        packed = to_bytes(message)
        self.connection.sendall(len(packed).to_bytes(_LENGTH_BYTES, "big") + packed)

    def receive(self) -> Any:
        """Return the next message, or raise `EOFError` if the other end has gone."""
        length = int.from_bytes(self._read(_LENGTH_BYTES), "big")
        return from_bytes(self._read(length))

    def _read(self, length: int) -> bytes:
        data = self._reader.read(length)
        if len(data) < length:
            raise EOFError
        return data

    def close(self) -> None:
        """Close this end."""
        self._reader.close()
        self.connection.close()
