"""One log entry for each request that changes something or fails. Queries stay out: some hold sign-in codes."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pacact_backend.web.guards import SAFE_METHODS

log = logging.getLogger(__name__)


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, state = time.monotonic(), scope.setdefault("state", {})

        async def send_and_log(message: Message) -> None:
            if message["type"] == "http.response.start" and (
                scope["method"] not in SAFE_METHODS or message["status"] >= 400
            ):
                entry = {"method": scope["method"], "path": scope["path"], "status": message["status"]}
                entry |= {
                    "user": getattr(state.get("user"), "name", None),
                    "ms": round(1e3 * (time.monotonic() - started)),
                }
                log.info("Request", extra=entry)
            await send(message)

        await self._app(scope, receive, send_and_log)
