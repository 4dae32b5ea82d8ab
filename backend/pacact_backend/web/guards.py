"""Refusing requests that are too large or come from other sites, and telling browsers what our pages may do."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

_HEADERS = {
    # plotly styles its charts inline. Scripts get no such exception.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_UPLOADS = re.compile(r"/api/v1/(imports|jobs/\w+/trials(/folder)?)")
MAX_REPORT_BYTES = 160_000_000
"""The most blocks, each with the most characters that it may hold, at JSON's worst of 12 bytes for one."""


class BodyLimit(RequestBodyLimitMiddleware):
    """The limit for all but uploads and reports, whose routes read nothing until they know the sender."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if _UPLOADS.fullmatch(path):  # An upload goes to the disk, and its route has a limit of its own.
            await self.app(scope, receive, send)
        elif path.startswith("/api/v1/reports"):
            await RequestBodyLimitMiddleware(self.app, MAX_REPORT_BYTES)(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


class BrowserGuard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # Back would show a stored page even after a sign-out. Only files have an ETag.
                headers.setdefault("Cache-Control", "private, no-cache" if "etag" in headers else "no-store")
            await send(message)

        app = self._app
        if scope["type"] == "http" and scope["method"] not in SAFE_METHODS:
            headers = Headers(scope=scope)
            if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
                app = PlainTextResponse("This request came from another site.", 403)
        await app(scope, receive, send_with_headers)
