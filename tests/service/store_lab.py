"""A server without a worker process, whose jobs leave made-up files in the way that real ones do."""

import io
import json
import zipfile

import pytest

from pacact_backend.db.models import ON_DEMAND, Job
from pacact_backend.jobs import attempts, files, lifecycle
from pacact_engine.core.files import write_json
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.manifest import write_manifest
from pacact_engine.spec.catalog import STAGES
from tests import made_up
from tests.samples import DATA

API = "/api/v1"
WEIGHTS = "policy/model.safetensors"
STEPS = "force-0-steps.parquet"
_STORED_CONFIG = DATA / "homes/0.1.0/home/jobs/b4c4b3050a6989af9dad/1/policy/config.json"
# Without limits of its own, a card would look for statistics in the made-up weights.
CONFIG = json.dumps(json.loads(_STORED_CONFIG.read_text()) | {"limits": {}}).encode()

on_sqlite = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
on_both = pytest.mark.parametrize(
    "settings", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)


class StoreLab:
    def __init__(self, client, database):
        self.client = client
        self.database = database
        self.home = database.settings.home

    def submit(self, headers=None, **raw):
        spec = {
            "task": "contour",
            "methods": ["act"],
            "evaluation": {"episodes": 10, "conditions": []},
            **raw,
        }
        response = self.client.post(f"{API}/experiments", json=spec, headers=headers)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def show(self, experiment):
        return self.client.get(f"{API}/experiments/{experiment}").json()

    def jobs(self, experiment):
        return [job["id"] for job in self.show(experiment)["jobs"]]

    def resume(self, experiment):
        response = self.client.post(f"{API}/experiments/{experiment}/resume")
        assert response.is_success, response.text
        return response.json()["state"]

    def delete(self, experiment):
        self.client.patch(f"{API}/experiments/{experiment}", json={"archived": True})
        assert self.client.delete(f"{API}/experiments/{experiment}").status_code == 204

    def folder(self, job_id):
        with self.database.read() as session:
            return files.attempt_folder(self.home, job_id, session.get_one(Job, job_id).attempt)

    def download(self, path):
        response = self.client.get(API + path)
        assert response.status_code == 200, response.text
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def claim(self):
        with self.database.write() as session:
            return lifecycle.claim(session, "worker", ["cpu", ON_DEMAND], 60)

    def write_output(self, claim, folder, weights):
        job = StageJob.model_validate(claim.description)
        folder.mkdir(parents=True, exist_ok=True)
        contents = {}
        if STAGES[job.stage].trains:
            contents = {"policy/config.json": CONFIG, WEIGHTS: weights, "metrics.jsonl": b""}
        elif job.stage in ("collect", "dataset"):
            contents = {"dataset/meta/info.json": b"{}", "dataset/videos/0.mp4": b"frames"}
        elif job.stage == "export":
            contents = {"exported/policy.onnx": b"graph"}
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        result = made_up.write_result(job, folder) | {"software": {"pacact": "9.9"}}
        write_json(folder / "result.json", result)
        write_manifest(folder)
        return result

    def finish(self, claim, weights=b"weights"):
        problem = attempts.prepare(self.database, claim)
        folder = files.attempt_folder(self.home, claim.job_id, claim.attempt)
        result = None if problem else self.write_output(claim, folder, weights)
        with self.database.write() as session:
            job = lifecycle.held(session, claim)
            if result:
                attempts.store_output(self.database, session, job)
            lifecycle.finish(
                session, job, lifecycle.Outcome("failed" if problem else "succeeded", result, problem)
            )

    def work(self, weights=b"weights"):
        """Run every queued job, and return their stages."""
        stages = []
        while claim := self.claim():
            self.finish(claim, weights)
            stages.append(claim.description["stage"])
        return stages


def cut_off(path):
    """Halve a file, and return the size that it had."""
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    return len(content)
