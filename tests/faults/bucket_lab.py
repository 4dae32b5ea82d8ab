"""A web process and workers that share Postgres, Redis and a bucket, and no disk."""

import io
import shutil
import signal
import sys
import zipfile
from contextlib import suppress

import psutil
import pytest

from pacact_backend.store.bucket import Bucket
from tests.buckets import Link, new_store_url, seaweedfs
from tests.faults.lab import LEASE_S, Lab
from tests.samples import PACACT
from tests.servers import (
    Process,
    client,
    environment_for,
    free_port,
    owners_token,
    postgres,
    redis_process,
    wait_for,
)


class BucketLab(Lab):
    """`link` lies between the workers and the S3 server. The web process reaches that directly."""

    def __init__(self, stack, folder):
        self._folder = folder
        self._workers = 0
        self.home = folder / "home"
        self.references = {}
        self.s3 = stack.enter_context(seaweedfs())
        self.s3.point_at(stack.enter_context(pytest.MonkeyPatch.context()))
        self.link = stack.enter_context(Link(self.s3))
        _, database_url = stack.enter_context(postgres(free_port()))
        stack.enter_context(redis_process(redis_port := free_port(), folder))
        self.settings = {
            "database_url": f"{database_url}/postgres",
            "broker_url": f"redis://127.0.0.1:{redis_port}/0",
            "store_url": new_store_url(),
            "store_timeout_s": 4,
            "store_cache_gb": 0,
            "lease_s": LEASE_S,
            "checkpoint_interval_s": 0.1,
        }
        self.bucket = Bucket(self.settings["store_url"], timeout_s=10)
        port = free_port()
        token = owners_token(home=self.home, **self.settings)
        self.url = f"http://127.0.0.1:{port}"
        self.api = stack.enter_context(client(self.url, token))
        serve = [PACACT, "serve", "--no-worker", "--port", str(port)]
        environment = environment_for(home=self.home, **self.settings)
        self.web = Process(serve, lambda: self.api.get("/me"), env=environment, cwd=folder, stdout=sys.stderr)
        stack.enter_context(self.web)
        self._start_worker()
        stack.callback(lambda: self.worker.stop())

    def _start_worker(self):
        self._workers += 1
        self.workers_home = self._folder / f"worker-{self._workers}"
        environment = environment_for(home=self.workers_home, **self.settings) | self.link.variables
        self.worker = Process(
            [PACACT, "worker"], env=environment, cwd=self._folder, stdout=sys.stderr
        ).start()

    def replace_machine(self, how):
        """End the worker, lose its disk, and start another with an empty home."""
        children = psutil.Process(self.worker.process.pid).children(recursive=True)
        self.worker.stop(how)
        if how == signal.SIGKILL:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        psutil.wait_procs(children, 10)
        shutil.rmtree(self.workers_home)
        self.link.cut = None
        self._start_worker()

    def uploaded_state(self, experiment, attempt=1):
        """Wait until the training's attempt has a saved state in the bucket, and return the job's id."""
        job_id = self.job(experiment)["id"]
        prefix = f"jobs/{job_id}/{attempt}"
        wait_for(lambda: "resume.safetensors" in self.bucket.listing(prefix), "an uploaded state")
        return job_id

    def workers_log(self):
        """Return the logs of the running jobs, which the bucket may not have."""
        return "".join(path.read_text() for path in self.workers_home.glob("store-cache/work/*/log.txt"))

    def outcome(self, experiment):
        outcome = super().outcome(experiment)
        packed = self.api.get(f"/jobs/{self.job(experiment)['id']}/checkpoint.zip")
        with zipfile.ZipFile(io.BytesIO(packed.content)) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("model.safetensors"))
            return outcome | {"weights": archive.read(name)}

    def job_processes(self):
        """A job's folder on its worker lasts as long as its process."""
        return list(self.workers_home.glob("store-cache/work/*"))
