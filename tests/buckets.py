"""A real S3 server, SeaweedFS, on loopback and with its telemetry off."""

import json
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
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


class S3Server(Process):
    """SeaweedFS makes a bucket when it is first written to."""

    def __init__(self, folder):
        self.ports = free_ports("master", "volume", "filer", "s3")
        self.variables = KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['-s3.port']}"}
        keys = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "pacact", "credentials": [keys], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [program("weed"), f"-logdir={folder}", "server", f"-dir={folder}", *ON_LOOPBACK]
        command += ["-s3", "-s3.config=s3.json", "-master.peers=none", "-master.volumeSizeLimitMB=256"]
        command += ["-volume.max=64", "-volume.minFreeSpace=100MiB", "-volume.preStopSeconds=0"]
        command += [f"-s3.localSocket={folder}/s3.sock", f"-filer.localSocket={folder}/filer.sock"]
        command += [f"{name}={port}" for name, port in self.ports.items()]
        super().__init__(
            command, stop=signal.SIGKILL, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def start(self):
        super().start()
        with pytest.MonkeyPatch.context() as patch:
            self.point_at(patch)
            bucket = Bucket(f"s3://{BUCKET}", timeout_s=1)
        # A small object may be kept by the filer alone, and this one needs the volume server too.
        wait_for(lambda: bucket.write("ready", bytes(100_000)) or True, "SeaweedFS", 90, StoreError)
        return self

    __enter__ = start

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
    # The path of a socket has to be short.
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
