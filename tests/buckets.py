"""A real S3 server, SeaweedFS, on loopback and with its telemetry off."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from pacact_backend.store.bucket import Bucket
from pacact_backend.store.errors import StoreError
from tests.servers import Process, free_port, program, wait_for

BUCKET = "pacact"
KEYS = {"AWS_ACCESS_KEY_ID": "pacact", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
ON_LOOPBACK = ("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0")


def free_ports(*parts):
    """Return SeaweedFS's options for the ports of these parts."""
    names = [f"-{part}.{kind}" for part in parts for kind in ("port", "port.grpc")]
    ports = set()
    while len(ports) < len(names):
        ports.add(free_port())
    return dict(zip(names, ports, strict=True))


def remove_sockets(ports):
    """SeaweedFS leaves one for each of its ports."""
    for port in ports.values():
        for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            path.unlink()


class S3Server(Process):
    """SeaweedFS makes a bucket when it is first written to."""

    def __init__(self, folder):
        self.ports = free_ports("master", "volume", "filer", "s3")
        self.variables = KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['-s3.port']}"}
        command = [program("weed"), f"-logdir={folder}", "server", f"-dir={folder}", *ON_LOOPBACK]
        command += ["-s3", "-master.peers=none", "-volume.max=64", "-volume.minFreeSpace=100MiB"]
        command += [f"{name}={port}" for name, port in self.ports.items()]
        # It takes its keys from AWS's variables.
        environment = os.environ | KEYS
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        super().__init__(command, stop=signal.SIGKILL, env=environment, cwd=folder, **quiet)

    def start(self):
        super().start()
        with pytest.MonkeyPatch.context() as patch:
            self.point_at(patch)
            bucket = Bucket(f"s3://{BUCKET}", timeout_s=1)
        # A new server may take one file, and then no other until it is 15 s old.
        for key in ("first", "second/file"):
            wait_for(lambda key=key: bucket.write(key, b"ready") or True, "SeaweedFS", 90, StoreError)
        return self

    __enter__ = start

    def stop(self, how=None):
        status = super().stop(how)
        remove_sockets(self.ports)
        return status

    def point_at(self, monkeypatch):
        """Have this process and its children use this server."""
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)

    def shell(self, *commands):
        """Run commands of SeaweedFS's own administration."""
        master = f"-master=127.0.0.1:{self.ports['-master.port']}.{self.ports['-master.port.grpc']}"
        filer = f"-filer=127.0.0.1:{self.ports['-filer.port']}.{self.ports['-filer.port.grpc']}"
        script = "\n".join(commands) + "\n"
        done = subprocess.run(
            [program("weed"), "shell", master, filer],
            input=script,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


@contextmanager
def seaweedfs():
    with tempfile.TemporaryDirectory() as folder, S3Server(Path(folder)) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with seaweedfs() as server:
        yield server


def new_store_url():
    return f"s3://{BUCKET}/lab-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def store_url(s3_server, monkeypatch):
    """An empty prefix. The keys and the endpoint are in the environment."""
    s3_server.point_at(monkeypatch)
    return new_store_url()


class Link:
    """The network between pacact and a test's S3 server: a relay on loopback that a test can make slow or cut."""

    def __init__(self, server):
        self._server = ("127.0.0.1", server.ports["-s3.port"])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.variables = KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._listener.getsockname()[1]}"}
        self.is_down = False
        self.delay_s = 0
        """Each request takes this much longer."""
        self.cut = None
        """An upload whose first line holds these bytes loses its connection partway through its content."""
        self.cuts = 0
        self.requests = []

    def _send_requests(self, client, server):
        is_doomed = False
        while (block := client.recv(65536)) and not self.is_down:
            if line := re.match(rb"(GET|PUT|POST|HEAD|DELETE) \S+ HTTP", block):
                self.requests.append(line[0].decode())
                is_doomed = line[1] == b"PUT" and self.cut is not None and self.cut in line[0]
                time.sleep(self.delay_s)
            if is_doomed and (not line or block.partition(b"\r\n\r\n")[2]):
                server.sendall(block[:-1])
                self.cuts += 1
                return
            server.sendall(block)

    def _send_answers(self, client, server):
        with suppress(OSError):
            while block := server.recv(65536):
                client.sendall(block)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def _relay(self, client):
        with client, suppress(OSError), socket.create_connection(self._server) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            threading.Thread(target=self._send_answers, args=[client, server], daemon=True).start()
            try:
                self._send_requests(client, server)
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


@pytest.fixture
def link(s3_server, store_url, monkeypatch):
    """A link that everything which is opened from now on goes through."""
    with Link(s3_server) as link:
        monkeypatch.setenv("AWS_ENDPOINT_URL", link.variables["AWS_ENDPOINT_URL"])
        yield link
