"""A stand-in for a policy server, on loopback."""

import itertools
import threading
from contextlib import contextmanager, suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from pacact_engine.interop.openpi.wire import pack, unpack


@contextmanager
def mock_server(answer, api_key=None, redirect=None):
    """`answer(socket, observation, connection's number)` replies to each request.

    Like a careless server, it repeats the Authorization header in its metadata.
    """
    numbers = itertools.count()

    def admit(socket, request):
        if redirect:
            response = socket.respond(307, "")
            response.headers["Location"] = redirect
            return response
        if api_key and request.headers.get("Authorization") != f"Api-Key {api_key}":
            return socket.respond(401, "")
        return None

    def handle(socket):
        number = next(numbers)
        with suppress(ConnectionClosed):
            socket.send(pack({"caller": socket.request.headers.get("Authorization")}))
            for frame in socket:
                answer(socket, unpack(frame), number)

    with serve(handle, "127.0.0.1", 0, process_request=admit) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"
