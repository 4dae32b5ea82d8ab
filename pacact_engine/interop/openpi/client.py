"""A policy that runs on a server."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from pacact_engine.core.features import TIP_HISTORY, Array, Observation
from pacact_engine.interop.openpi.wire import MAX_MESSAGE_BYTES, pack, unpack
from pacact_engine.spec.servers import Server

FAULTS = (OSError, WebSocketException, ValueError, TypeError)
"""All that can go wrong with a server. A time-out is an OSError."""


def explain(error: Exception) -> str:
    return "no answer in time" if isinstance(error, TimeoutError) else str(error)


class Connection:
    """The protocol has no reset, so each episode gets a connection of its own."""

    def __init__(self, server: Server) -> None:
        self._server = server
        with ExitStack() as stack:
            # A server that is busy with a slow model answers no pings.
            self._socket = stack.enter_context(
                connect(
                    server.address,
                    compression=None,
                    max_size=MAX_MESSAGE_BYTES,
                    open_timeout=server.timeout_s,
                    close_timeout=0.1,
                    ping_interval=None,
                    proxy=None,
                )
            )
            self.metadata: dict[str, Any] = unpack(self._socket.recv(server.timeout_s))
            self.close = stack.pop_all().close

    @property
    def tip_history(self) -> int:
        """The past tip positions that one of our own servers asks for."""
        length = self.metadata.get("tip_history")
        return length if isinstance(length, int) and 0 <= length <= 32 else 0

    def infer(self, observation: Observation, action_size: int) -> Array:
        """The (steps, d) actions to execute, for one observation."""
        keys = self._server.keys or {key: key for key in observation}
        keys = keys | ({TIP_HISTORY: TIP_HISTORY} if TIP_HISTORY in observation else {})
        prompt = {"prompt": self._server.prompt} if self._server.prompt else {}
        self._socket.send(pack({theirs: observation[ours] for ours, theirs in keys.items()} | prompt))
        answer = unpack(self._socket.recv(self._server.timeout_s))
        actions = np.asarray(answer.get("actions", ()), np.float64)
        if actions.shape[1:] != (action_size,) or not len(actions):
            raise ValueError(f"the actions have the shape {actions.shape}, not (steps, {action_size})")
        if not np.isfinite(actions := actions[: self._server.replan_steps]).all():
            raise ValueError("the actions hold NaN or infinity")
        return actions


class RemoteDriver:
    """Whatever goes wrong gives an action of NaN, which ends that episode as a policy fault."""

    def __init__(
        self,
        server: Server,
        seeds: Array,
        action_size: int,
        log: Callable[[str], None],
        tick: Callable[[], None],
    ) -> None:
        self._server, self._seeds, self._size, self._log, self._tick = server, seeds, action_size, log, tick
        self._connections: dict[int, Connection] = {}
        self._queues = [deque[Array]() for _ in seeds]

    def _ask(self, index: int, observation: Observation) -> Array:
        try:
            if index not in self._connections:
                self._connections[index] = Connection(self._server)
            return self._connections[index].infer(observation, self._size)
        except FAULTS as error:
            self._log(f"Policy fault in episode {self._seeds[index]}: {explain(error)}")
            return np.full((1, self._size), np.nan)

    def act(self, ids: Array, observe: Callable[[Array], Observation]) -> Array:
        if due := [index for index in ids if not self._queues[index]]:
            seen = observe(np.array(due))
            for row, index in enumerate(due):
                self._queues[index].extend(self._ask(index, {key: one[row] for key, one in seen.items()}))
                self._tick()
        return np.reshape([self._queues[index].popleft() for index in ids], (len(ids), self._size))

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()
