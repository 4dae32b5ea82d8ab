"""A stand-in for the Hugging Face Hub on loopback. It answers the calls that a download makes, and no others."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34
_LISTING = re.compile(r"/api/(?P<name>(?:datasets|models)/[^/]+/[^/]+)(?:/revision/(?P<revision>.+))?")
_FILE = re.compile(rf"/(?P<name>(?:datasets/)?[^/]+/[^/]+)/resolve/{COMMIT}/(?P<path>.+)")


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repositories = {}
        """Each is a folder, by a name such as `datasets/lab/set` or `models/lab/policy`."""
        self.downloaded, self.tokens = [], set()


class _Handler(BaseHTTPRequestHandler):
    def _answer(self, status, content=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def _list(self, name, revision):
        if name not in self.server.repositories:
            return self._answer(404, X_Error_Code="RepoNotFound")
        if revision not in (None, "v1"):
            return self._answer(404, X_Error_Code="RevisionNotFound")
        root = self.server.repositories[name]
        files = [
            {"rfilename": path.relative_to(root).as_posix(), "size": path.stat().st_size}
            for path in root.rglob("*")
            if path.is_file()
        ]
        return self._answer(200, json.dumps({"id": name, "sha": COMMIT, "siblings": files}).encode())

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.tokens.add(self.headers["Authorization"])
        if listing := _LISTING.fullmatch(path):
            return self._list(**listing.groupdict())
        if file := _FILE.fullmatch(path):
            name = file["name"] if file["name"].startswith("datasets/") else f"models/{file['name']}"
            content = (self.server.repositories[name] / file["path"]).read_bytes()
            self.server.downloaded.append(file["path"])
            return self._answer(
                200, content, X_Repo_Commit=COMMIT, ETag=f'"{hashlib.sha256(content).hexdigest()}"'
            )
        return self._answer(404)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def stand_in_hub(monkeypatch):
    with Hub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            yield hub
        finally:
            hub.shutdown()
