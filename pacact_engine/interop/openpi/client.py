"""A policy that runs on a server."""

import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http import HTTPStatus
from typing import Any

import numpy as np
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect
from websockets.uri import parse_uri

from pacact_engine.core.features import TIP_HISTORY, Array, Observation, split_key
from pacact_engine.interop.openpi.wire import MAX_MESSAGE_BYTES, pack, unpack
from pacact_engine.spec.servers import Server

FAULTS = (OSError, WebSocketException, ValueError, TypeError)
"""All that can go wrong with a server. A time-out is an OSError."""

_MAX_TIP_HISTORY = 32
_MAX_OBSERVATION_STEPS = 8
_MAX_CAUSE_CHARACTERS = 500
_WAIT_SLICE_S = 0.5


def redacted(text: str, server: Server) -> str:
    """Hide the API key in words that came from the server, which may repeat what it was sent."""
    api_key = server.api_key.get_secret_value()
    return text.replace(api_key, "[API key]") if api_key else text


def explain(error: Exception, server: Server) -> str:
    """Say why a call to `server` failed, in words that are safe to show and to log."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    refusals = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    if isinstance(error, InvalidStatus) and error.response.status_code in refusals:
        cause = "it refused the API key" if server.api_key else "it may need an API key"
        return f"{cause} (HTTP {error.response.status_code})"
    # A server reports an error as a traceback, whose end says the most.
    return redacted(str(error), server)[-_MAX_CAUSE_CHARACTERS:]


def _open_socket(server: Server) -> socket.socket:
    """Given an open socket, websockets follows no redirect to an address that no admin registered."""
    uri = parse_uri(server.address)
    opened = socket.create_connection((uri.host, uri.port), server.timeout_s)
    opened.settimeout(None)
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return opened


class Connection:
    """One episode's link to a server. The protocol has no reset, so each episode gets its own."""

    def __init__(self, server: Server, waiting: Callable[[], None] = lambda: None) -> None:
        """Connect, and read the server's metadata. `waiting` is called now and then while an answer is due."""
        self._server = server
        self._waiting = waiting
        api_key = server.api_key.get_secret_value()
        with ExitStack() as stack:
            self._socket = stack.enter_context(
                connect(
                    server.address,
                    sock=stack.enter_context(_open_socket(server)),
                    additional_headers={"Authorization": f"Api-Key {api_key}"} if api_key else None,
                    compression=None,
                    max_size=MAX_MESSAGE_BYTES,
                    open_timeout=server.timeout_s,
                    close_timeout=0.1,
                    ping_interval=None,  # A server that is busy with a slow model answers no pings.
                    proxy=None,
                )
            )
            self.metadata = self._receive(server.timeout_s)
            self.close = stack.pop_all().close

    @property
    def tip_history(self) -> int:
        """The number of past tip positions that one of our own servers asks for."""
        length = self.metadata.get("tip_history")
        return length if isinstance(length, int) and 0 <= length <= _MAX_TIP_HISTORY else 0

    @property
    def observation_steps(self) -> int:
        """The number of control steps whose observations one of our own servers asks for."""
        steps = self.metadata.get("observation_steps")
        return steps if isinstance(steps, int) and 1 <= steps <= _MAX_OBSERVATION_STEPS else 1

    def _receive(self, timeout_s: float) -> dict[str, Any]:
        deadline = time.monotonic() + timeout_s
        while (left_s := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                return unpack(self._socket.recv(min(left_s, _WAIT_SLICE_S)))
            self._waiting()
        raise TimeoutError

    def _request(self, observation: Observation) -> dict[str, Any]:
        keys = self._server.keys or {key: key for key in observation}
        request: dict[str, Any] = {theirs: observation[ours] for ours, theirs in keys.items()}
        # Only our own servers ask for the past, and they know it by our names.
        request |= {
            key: value for key, value in observation.items() if key == TIP_HISTORY or split_key(key)[1]
        }
        if self._server.prompt:
            request["prompt"] = self._server.prompt
        return request

    def _actions(self, answer: dict[str, Any], action_size: int) -> Array:
        if "actions" not in answer:
            raise ValueError(f"the answer has no `actions`, only {', '.join(map(str, answer)) or 'nothing'}")
        actions = np.asarray(answer["actions"], np.float64)
        wrong_shape = f"the actions have the shape {actions.shape}, not (steps, {action_size})"
        if actions.ndim != 2 or not len(actions) or actions.shape[1] < action_size:
            raise ValueError(wrong_shape)
        if actions.shape[1] > action_size and not self._server.padded_actions:
            raise ValueError(f"{wrong_shape}. If the rest is padding, turn on the server's padded_actions")
        actions = actions[: self._server.replan_steps, :action_size]
        if not np.isfinite(actions).all():
            raise ValueError("the actions hold NaN or infinity")
        return actions

    def infer(self, observation: Observation, action_size: int, timeout_s: float | None = None) -> Array:
        """Return the (steps, action_size) actions to execute for one observation.

        It waits for `timeout_s`, or else for the server's own time-out.
        """
        self._socket.send(pack(self._request(observation)))
        return self._actions(self._receive(timeout_s or self._server.timeout_s), action_size)


class RemoteDriver:
    """Plays a batch of episodes with a server's actions.

    Whatever goes wrong gives an action of NaN, which ends that episode as a policy fault.
    """

    def __init__(
        self,
        server: Server,
        seeds: Array,
        action_size: int,
        log: Callable[[str], None],
        tick: Callable[[], None],
    ) -> None:
        self._server = server
        self._seeds = seeds
        self._action_size = action_size
        self._log = log
        self._tick = tick
        self._connections: dict[int, Connection] = {}
        self._queues = [deque[Array]() for _ in seeds]
        self.faults: list[str] = []
        """The cause of each policy fault so far, in order."""

    def _fault(self, index: int, cause: str) -> None:
        self.faults.append(cause)
        self._log(f"Policy fault in episode {self._seeds[index]}: {cause}")

    def ask(self, index: int, observation: Observation) -> Array:
        """Return the server's (steps, action_size) actions for one observation of an episode."""
        try:
            if index not in self._connections:
                self._connections[index] = Connection(self._server, self._tick)
            return self._connections[index].infer(observation, self._action_size)
        except FAULTS as error:
            cause = explain(error, self._server)
        self._fault(index, cause)
        return np.full((1, self._action_size), np.nan)

    def act(self, ids: Array, observe: Callable[[Array], Observation]) -> Array:
        """Return the next (len(ids), action_size) actions, asking the server where a chunk has run out."""
        if due := [index for index in ids if not self._queues[index]]:
            batch = observe(np.array(due))
            for row, index in enumerate(due):
                observation = {key: values[row] for key, values in batch.items()}
                self._queues[index].extend(self.ask(index, observation))
                self._tick()
        return np.reshape([self._queues[index].popleft() for index in ids], (len(ids), self._action_size))

    def tables(self) -> dict[str, Any]:
        """A server gives nothing to store beside the episodes."""
        return {}

    def disconnect(self, ids: Array) -> None:
        """Close the connections of episodes that have ended. The next to ask in their places get new ones."""
        for index in self._connections.keys() & set(ids):
            self._connections.pop(index).close()

    def close(self) -> None:
        """Close every episode's connection."""
        for connection in self._connections.values():
            connection.close()
