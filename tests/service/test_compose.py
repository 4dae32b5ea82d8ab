"""docker-compose.yml: its rules, and its own commands and settings run as plain processes."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx2
import psycopg
import pytest

from pacact_backend.db.migrate import open_database
from pacact_backend.settings import Settings
from pacact_backend.upkeep import doctor
from tests.buckets import KEYS, free_ports, remove_sockets
from tests.samples import pacact, tiny
from tests.servers import Process, Server, client, free_port, postgres, program, redis_process

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "a/b@c:d 50%", "REDIS_PASSWORD": "0123456789abcdef"}


def compose(profile="gpu", **variables):
    command = [
        program("docker-compose"),
        "--env-file",
        os.devnull,
        "--profile",
        profile,
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose(**SECRETS).stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_secret(missing):
    refused = compose(**SECRETS | {missing: ""})
    assert refused.returncode and missing in refused.stderr


def test_the_services_keep_the_rules(services):
    assert {
        name: [port["host_ip"] for port in one["ports"]] for name, one in services.items() if "ports" in one
    } == {"web": ["127.0.0.1"]}
    assert {name for name, one in services.items() if "healthcheck" not in one} == {"migrate"}
    gpu = services["gpu-worker"]
    assert (gpu["profiles"], gpu["environment"]["NVIDIA_DRIVER_CAPABILITIES"]) == (
        ["gpu"],
        "compute,utility,graphics",
    )
    assert (gpu["deploy"]["resources"]["reservations"]["devices"][0]["driver"], int(gpu["shm_size"])) == (
        "nvidia",
        8 * 2**30,
    )
    stages = dict(
        re.findall(r"^FROM \S+ AS (\S+)(.*?)(?=^FROM |\Z)", (ROOT / "Dockerfile").read_text(), re.M | re.S)
    )
    for one in (one for one in services.values() if "build" in one):
        assert "\nUSER pacact\n" in stages[one["build"]["target"]]


@pytest.mark.slow
def test_the_services_commands_run_an_experiment_with_no_torch_in_the_web_process(services, tmp_path):
    ports = {name: free_port() for name in ("postgres:5432", "redis:6379", "8000")}
    (tmp_path / "no-torch").mkdir()
    (tmp_path / "no-torch/sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None\n")

    def local(text):
        """What Docker's network does: a service's name and port lead to that service."""
        return re.sub(
            "|".join(ports), lambda found: "127.0.0.1:" * (":" in found[0]) + str(ports[found[0]]), text
        )

    def options(name):
        given = services[name]["environment"]
        environment = os.environ | {key: local(value) for key, value in given.items() if value is not None}
        environment |= {
            "PACACT_HOME": str(tmp_path / "data"),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        if services[name]["build"]["target"] == "web":
            environment["PYTHONPATH"] = os.pathsep.join(
                filter(None, [str(tmp_path / "no-torch"), os.environ.get("PYTHONPATH")])
            )
        return {"env": environment, "cwd": tmp_path}

    def healthy(name):
        check = map(local, services[name]["healthcheck"]["test"][1:])
        return subprocess.run(list(check), capture_output=True, **options(name)).returncode == 0

    with ExitStack() as stack:
        password = services["postgres"]["environment"]["POSTGRES_PASSWORD"]
        _, url = stack.enter_context(postgres(ports["postgres:5432"], password))
        with psycopg.connect(f"{url}/postgres", password=password, autocommit=True) as admin:
            admin.execute("CREATE DATABASE pacact")
        stack.enter_context(
            redis_process(
                ports["redis:6379"], tmp_path, services["redis"]["command"][1:], SECRETS["REDIS_PASSWORD"]
            )
        )
        subprocess.run(services["migrate"]["command"], check=True, **options("migrate"))
        assert not healthy("worker")
        log = stack.enter_context((tmp_path / "log").open("a"))
        for name in ("web", "worker"):
            command = [local(word).replace("0.0.0.0", "127.0.0.1") for word in services[name]["command"]]
            stack.enter_context(
                Process(command, lambda name=name: healthy(name), stdout=log, stderr=log, **options(name))
            )
        token = pacact("token", "create", **options("web")).stdout.strip()
        server = Server(
            None, tmp_path, "", stack.enter_context(client(f"http://127.0.0.1:{ports['8000']}", token))
        )
        assert server.ended(server.submit(tiny(methods=["act"])))["state"] == "succeeded"
        assert server.api.get("/experiments/1/figures/force-histogram.pdf").is_success
        examined = pacact("doctor", **options("worker"))
    assert [line.split()[0] for line in examined.stdout.splitlines()][:7] == ["ok"] * 7, examined.stdout
    entries = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [entry["outcome"] for entry in entries if "outcome" in entry] == ["succeeded"] * 3
    assert [(entry["user"], entry["status"]) for entry in entries if "path" in entry] == [("owner", 201)]
    assert not any(secret in str(entries) + examined.stdout for secret in (*SECRETS.values(), token))


@pytest.mark.slow
def test_the_s3_profile_serves_a_bucket_only_to_its_keys(tmp_path, monkeypatch):
    given = KEYS | {"PACACT_STORE_URL": "s3://pacact/lab", "AWS_ENDPOINT_URL": "http://s3:8333"}
    services = json.loads(compose("s3", **SECRETS, **given).stdout)["services"]
    for name in ("migrate", "web", "worker"):
        assert services[name]["environment"].items() >= given.items()
    s3 = services["s3"]
    assert [port["host_ip"] for port in s3["ports"]] == ["127.0.0.1"]

    program("weed")
    ports = free_ports("master", "volume", "filer", "s3")
    script = (
        s3["command"][0].replace("$$", "$").replace("0.0.0.0", "127.0.0.1").replace("/data", str(tmp_path))
    )
    command = [*s3["entrypoint"], " ".join([script, *(f"{name}={port}" for name, port in ports.items())])]
    check = s3["healthcheck"]["test"][1].replace(
        "9333", f"{ports['-master.port']}.{ports['-master.port.grpc']}"
    )
    environment = os.environ | s3["environment"]
    without_key = subprocess.run(
        command, env=environment | {"AWS_SECRET_ACCESS_KEY": ""}, capture_output=True, text=True, timeout=20
    )
    assert without_key.returncode and "AWS_SECRET_ACCESS_KEY" in without_key.stderr

    def healthy():
        time.sleep(int(s3["healthcheck"]["interval"].removesuffix("s")))
        return subprocess.run(["sh", "-c", check], capture_output=True, timeout=30).returncode == 0

    for name, value in (KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}"}).items():
        monkeypatch.setenv(name, value)
    settings = Settings(home=tmp_path / "home", store_url=given["PACACT_STORE_URL"])
    with ExitStack() as stack:
        stack.callback(remove_sockets, ports)
        stack.enter_context(Process(command, healthy, signal.SIGKILL, env=environment, cwd=tmp_path))
        open_database(settings)
        assert doctor.examine(settings, doctor.bucket)[0] == "ok"
        anonymous = httpx2.get(
            f"{os.environ['AWS_ENDPOINT_URL']}/pacact/lab/installation-id", trust_env=False
        )
        assert anonymous.status_code == 403
