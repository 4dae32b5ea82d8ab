"""Serving one of our checkpoints to openpi clients."""

import threading
import time
from contextlib import suppress
from http import HTTPStatus

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import Server, ServerConnection, serve

from pacact_engine.inference import LoadedPolicy
from pacact_engine.interop.openpi.wire import MAX_MESSAGE_BYTES, pack, unpack
from pacact_engine.policies.policy import Policy


def _health(connection: ServerConnection, request: Request) -> Response | None:
    return connection.respond(HTTPStatus.OK, "OK\n") if request.path == "/healthz" else None


def open_server(policy: Policy, host: str, port: int, renamed: dict[str, str]) -> Server:
    """Each connection is one episode. `renamed` gives our name for a client's key; else `a/b` is `a.b`."""
    config = policy.config
    turn = threading.Lock()
    metadata = config.model_dump(include={"inputs", "action_size", "executed_steps", "trained_on", "limits"})
    metadata |= {"tip_history": config.tip_history, "observation_steps": config.observation_steps}

    def talk(connection: ServerConnection) -> None:
        episode = LoadedPolicy(policy)
        connection.send(pack(metadata))
        for frame in connection:
            try:
                observation = {
                    renamed.get(key, str(key).replace("/", ".")): values
                    for key, values in unpack(frame).items()
                }
                with turn:
                    started = time.perf_counter()
                    actions = episode.predict_chunk(observation)
            except (ValueError, TypeError) as error:
                connection.send(str(error))
                connection.close(CloseCode.INTERNAL_ERROR)
                return
            timing = {"infer_ms": 1e3 * (time.perf_counter() - started)}
            connection.send(pack({"actions": actions, "server_timing": timing}))

    def handle(connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            talk(connection)

    # A web page could reach loopback too, but unlike a robot it sends an Origin.
    return serve(
        handle,
        host,
        port,
        origins=[None],
        compression=None,
        max_size=MAX_MESSAGE_BYTES,
        process_request=_health,
    )
