"""docker-compose.yml: its rules, and its own commands and settings run as plain processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from tests.samples import pacact, tiny
from tests.servers import Process, Server, client, free_port, postgres, program, redis_process

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "a/b@c:d 50%", "REDIS_PASSWORD": "0123456789abcdef"}


def compose(**variables):
    command = [
        program("docker-compose"),
        "--env-file",
        os.devnull,
        "--profile",
        "gpu",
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
        environment = os.environ | {key: local(value) for key, value in services[name]["environment"].items()}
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
