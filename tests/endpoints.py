"""An HTTP server and an SMTP server on loopback, which keep what they are sent."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.servers import free_port


class Webhook(ThreadingHTTPServer):
    """Keeps each request's path and JSON. It answers with `status`, once `may_answer` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.host = f"127.0.0.1:{self.server_port}"
        self.paths, self.posts = [], []
        self.status = 200
        self.was_called, self.may_answer = threading.Event(), threading.Event()
        self.may_answer.set()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.paths.append(self.path)
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.was_called.set()
        self.server.may_answer.wait()
        # A careless service quotes the address in its refusal.
        answer = b"ok" if self.server.status == 200 else f"No such hook: {self.path}".encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()


class Mailbox:
    """Keeps each mail with the recipients of its envelope."""

    def __init__(self):
        self.port = free_port()
        self.mails = []

    async def handle_DATA(self, _server, _session, envelope):
        self.mails.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"


@contextmanager
def mailbox():
    box = Mailbox()
    controller = Controller(box, hostname="127.0.0.1", port=box.port, server_hostname="localhost")
    controller.start()
    try:
        yield box
    finally:
        controller.stop()
