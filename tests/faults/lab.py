"""A web process and a worker, on either stack, with real jobs to break things under."""

import re
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.samples import PACACT, without_timings
from tests.servers import (
    Process,
    Server,
    alive,
    client,
    environment_for,
    free_port,
    owners_token,
    postgres,
    redis_process,
    wait_for,
)

LEASE_S = 9
SPEC = {
    "task": "toy-camera",
    "methods": ["act"],
    "demos": {"episodes": 4},
    "pretrain": {"updates": 200, "validations": 1},
    "evaluation": {"episodes": 1},
}
CONTOUR = {
    "task": "contour",
    "preset": "smoke",
    "methods": ["act"],
    "pretrain": {"updates": 400, "validations": 1},
    "evaluation": {"episodes": 1, "protocols": ["force"]},
}
"""For the faults that involve the simulator or large batches."""
POST_TRAINED = CONTOUR | {"methods": ["pac-act"], "posttrain": {"steps": 6000, "validations": 1}}


class Reference(NamedTuple):
    """An unbroken run of a spec."""

    dataset: str
    outcome: dict


class Lab(Server):
    def __init__(self, stack: ExitStack, folder: Path, with_servers: bool):
        port, self.home = free_port(), folder / "home"
        settings = {
            "home": self.home,
            "lease_s": LEASE_S,
            "checkpoint_interval_s": 0.1,
            "visibility_timeout_s": 2,
        }
        if with_servers:
            self.postgres, url = stack.enter_context(postgres(free_port()))
            self.redis = stack.enter_context(redis_process(redis_port := free_port(), folder))
            settings |= {"database_url": f"{url}/postgres", "broker_url": f"redis://127.0.0.1:{redis_port}/0"}
        self.settings = settings
        self.environment = environment_for(**settings)
        token = owners_token(**settings)
        self.api = stack.enter_context(client(f"http://127.0.0.1:{port}", token))
        options = {"env": self.environment, "cwd": folder, "stdout": sys.stderr}
        serve = [PACACT, "serve", "--no-worker", "--port", str(port)]
        self.worker = stack.enter_context(Process([PACACT, "worker"], **options))
        self.web = stack.enter_context(Process(serve, lambda: self.api.get("/me"), **options))
        self.references = {}

    def reference(self, spec):
        """Runs the spec without a fault, the first time that it is asked for."""
        if repr(spec) not in self.references:
            unbroken = self.submit(spec)
            self.references[repr(spec)] = Reference(
                self.job(unbroken, "collect")["id"], self.outcome(unbroken)
            )
        return self.references[repr(spec)]

    def start(self, spec=SPEC, **changes):
        """A new run of a spec: its stages are done again, and must come out the same."""
        rest = {group: value for group, value in spec.items() if group != "demos"}
        return self.submit(rest | {"dataset": self.reference(spec).dataset, "reuse": False} | changes)

    def job(self, experiment, stage="pretrain"):
        return next(job for job in self.show(experiment)["jobs"] if job["stage"] == stage)

    def job_processes(self):
        """The jobs of this home and their guards, whoever their parent is now. All of them write to a job's log."""

        def writes_to_a_log(process):
            with suppress(OSError):
                output = Path(f"/proc/{process.pid}/fd/1").readlink()
                return any(output.is_relative_to(self.home / folder) for folder in ("jobs", "work"))

        return alive(filter(writes_to_a_log, psutil.process_iter()))

    def process_of(self, job_id, attempt):
        """The process that an attempt's log names, if it has started."""
        started = re.search(
            rf"Attempt {attempt} started as process (\d+)", self.api.get(f"/jobs/{job_id}/log").text
        )
        return started and psutil.Process(int(started[1]))

    def training(self, experiment, stage="pretrain", attempt=1):
        """Waits until this attempt has saved its state twice. Returns its process and folder."""
        job_id = self.job(experiment, stage)["id"]
        folder = self.home / "jobs" / job_id / str(attempt)

        def saved_twice():
            # An attempt starts from a copy of the one before, with that one's times.
            return (folder / "resume-previous.safetensors").stat().st_mtime > found_at

        process = wait_for(lambda: self.process_of(job_id, attempt), f"attempt {attempt}")
        found_at = time.time()
        wait_for(saved_twice, "two saved states", errors=FileNotFoundError, every_s=0.02)
        return process, folder

    def outcome(self, experiment):
        """Once it has succeeded: its curves, weights and results."""
        ended = self.ended(experiment)
        assert ended["state"] == "succeeded", ended["error"]
        rows = without_timings(self.api.get(f"/experiments/{experiment}/summary").json()["results"])
        return {
            "curves": [self.api.get(f"/jobs/{job['id']}/metrics").json() for job in ended["jobs"]],
            "weights": [
                path.read_bytes()
                for job in ended["jobs"]
                for path in self.home.glob(f"jobs/{job['id']}/{job['attempt']}/policy/*.safetensors")
            ],
            "rows": [
                {key: value for key, value in row.items() if not str(value).startswith("jobs/")}
                for row in rows
            ],
        }

    def check(self, experiment, attempts, spec=SPEC):
        """Every job finished exactly once, as if nothing had happened, and no process is left."""
        assert self.outcome(experiment) == self.references[repr(spec)].outcome
        jobs = self.show(experiment)["jobs"]
        assert max(job["attempt"] for job in jobs) in attempts
        logs = [self.api.get(f"/jobs/{job['id']}/log").text for job in jobs]
        assert [log.count("Finished") for log in logs] == [1] * len(jobs)
        wait_for(lambda: not self.job_processes(), "the last process to end", 10)
        return "\n".join(logs)
