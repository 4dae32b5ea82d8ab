"""Both batch scripts under a real Slurm of one node. `make test-slurm` gives it a network of its own."""

import os
import re
import secrets
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from pacact_backend.client import Client
from pacact_engine.core.files import read_json, write_json
from tests.samples import DATA, PACACT, toy
from tests.servers import (
    Process,
    environment_for,
    free_port,
    postgres,
    program,
    redis_process,
    serving,
    wait_for,
)

pytestmark = pytest.mark.slow
SCRIPTS = DATA.parents[1] / "examples/slurm"
SMALL = ["--cpus-per-task=1", "--mem=2G"]
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=localhost Default=YES State=UP
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        path = f"{Path(PACACT).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

    def call(self, *command, environment=os.environ):
        return subprocess.check_output(command, env=environment | self.variables, cwd=self.folder, text=True)

    def submit(self, script, *arguments, options=(), environment=os.environ):
        command = ["sbatch", "--parsable", *SMALL, *options, SCRIPTS / script, *arguments]
        return self.call(*command, environment=environment).strip()

    def ends(self, job):
        """Waits for a job or an array. Returns each task's state and exit status."""
        wait_for(
            lambda: not self.call("squeue", "--noheader", "--jobs", job), "the batch job", 400, every_s=1
        )
        return re.findall(r"(?s)JobState=(\w+).*? ExitCode=(\d+):", self.call("scontrol", "show", "job", job))


@pytest.fixture(scope="module")
def cluster():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Slurm listens on every interface, so run this through `make test-slurm`")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        cluster = Cluster(folder)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        names = ("socket", "key", "pid", "seed")
        paths = [f"--{name}{'' if name == 'socket' else '-file'}={folder}/munge.{name}" for name in names]
        stack.enter_context(
            Process([program("munged"), "--foreground", *paths], (folder / "munge.socket").exists)
        )
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(Process([program(daemon), "-D"], env=os.environ | cluster.variables))
        wait_for(lambda: "idle" in cluster.call("sinfo"), "the node", 60, subprocess.CalledProcessError, 1)
        stack.callback(cluster.call, "scancel", "--partition=main")
        yield cluster


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """A server without a worker, on Postgres and Redis, and the environment of its workers."""
    folder, port = tmp_path_factory.mktemp("stack"), free_port()
    with postgres(free_port()) as (_, url), redis_process(port, folder):
        settings = {"database_url": f"{url}/postgres", "broker_url": f"redis://127.0.0.1:{port}/0"}
        with serving(folder / "home", "--no-worker", **settings) as server:
            yield server, environment_for(home=server.home, **settings)


def test_an_array_shares_its_common_stage_and_is_uploaded_as_one_experiment(cluster, stack, tmp_path):
    write_json(tmp_path / "spec.json", toy(methods=["act"], seeds=[1, 2]))
    job = cluster.submit("array.sbatch", tmp_path / "spec.json", tmp_path / "out", options=["--array=1-2"])
    assert cluster.ends(job) == [("COMPLETED", "0")] * 2
    logs = [path.read_text() for path in cluster.folder.glob(f"slurm-{job}_*.out")]
    assert sorted(log.count("demonstrations: Kept") for log in logs) == [0, 1]
    assert {row["seed"] for row in read_json(tmp_path / "out/summary.json")["results"]} == {1, 2}
    assert (tmp_path / "out/figures/learning-curve.pdf").exists()
    server, _ = stack
    with Client(server.url, server.api.headers["Authorization"].split()[1]) as client:
        assert server.show(client.upload(tmp_path / "out").id)["state"] == "succeeded"


def test_both_save_before_the_time_limit_and_a_second_worker_finishes_and_leaves(cluster, stack, tmp_path):
    server, environment = stack
    spec = toy(methods=["act"], pretrain={"updates": 30_000})
    write_json(tmp_path / "spec.json", spec)
    experiment = server.submit(spec)
    # Slurm looks at the clock every 30 s, and may send the signal up to a minute early.
    brief = ["--time=2", "--signal=B:TERM@60"]
    worker = cluster.submit("worker.sbatch", options=brief, environment=environment)
    shard = cluster.submit(
        "array.sbatch", tmp_path / "spec.json", tmp_path / "out", options=[*brief, "--array=1"]
    )
    assert (cluster.ends(worker), cluster.ends(shard)) == ([("COMPLETED", "0")], [("FAILED", "130")])
    assert list(tmp_path.glob("out/jobs/*/resume.safetensors"))
    training = server.show(experiment)["jobs"][1]
    assert training["state"] == "queued"
    assert "Saved and stopped" in server.api.get(f"/jobs/{training['id']}/log").text

    worker = cluster.submit("worker.sbatch", environment=environment)
    wait_for(lambda: "Resuming" in server.api.get(f"/jobs/{training['id']}/log").text, "the job to resume")
    short = server.submit(toy(methods=["act"]))
    server.api.post(f"/experiments/{experiment}/cancel")
    assert cluster.ends(worker) == [("COMPLETED", "0")]
    assert server.show(short)["state"] == "succeeded"
