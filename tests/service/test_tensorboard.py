"""Exported curves, as TensorBoard's own reader sees them."""

import io
import json
import math
import shutil
import time
import zipfile

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
from typer.testing import CliRunner

from pacact_backend.cli import app
from pacact_backend.jobs import metrics
from pacact_backend.settings import Settings
from pacact_engine.runtime.context import Context, StoppedError
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve
from tests.samples import DATA

API = "/api/v1"


def scalars(folder):
    """Each of TensorBoard's runs, with the (step, value, wall time) of each tag."""
    reader = EventMultiplexer(size_guidance={"scalars": 0}).AddRunsFromDirectory(str(folder)).Reload()
    return {
        run: {
            tag: [(point.step, point.value, point.wall_time) for point in reader.Scalars(run, tag)]
            for tag in tags["scalars"]
        }
        for run, tags in reader.Runs().items()
    }


def unzipped(answer, folder):
    with zipfile.ZipFile(io.BytesIO(answer.raise_for_status().content)) as archive:
        archive.extractall(folder)
    return folder


def export(run, out):
    return CliRunner().invoke(app, ["tensorboard", str(run), "--out", str(out)])


def test_a_running_experiment_exports_every_point_with_its_wall_time(client, database, tmp_path):
    client.post(f"{API}/experiments", json={"task": "contour", "methods": ["act", "pac-act"], "seeds": [7]})
    assert "logged a curve" in client.get(f"{API}/experiments/1/tensorboard.zip").json()["detail"]
    jobs = {job["stage"]: job["id"] for job in client.get(f"{API}/experiments/1").json()["jobs"]}
    values = [0.5, math.nan, -math.inf, 1e300]
    with database.write() as session:
        metrics.append(session, jobs["pretrain"], [{"step": 1, "values": {"imitation/l1": 2}}])
        metrics.append(
            session, jobs["pretrain"], [{"step": 2, "wall_time": 9.5, "values": {"imitation/l1": 1}}]
        )
        for index, value in enumerate(values):
            row = {
                "step": index * 2**32,
                "wall_time": 1.8e9 + index / 8,
                "values": {"ppo/kl": value, "힘": index},
            }
            metrics.append(session, jobs["posttrain"], [row])
        for job_id in jobs.values():
            metrics.compact(session, job_id)
    read = scalars(unzipped(client.get(f"{API}/experiments/1/tensorboard.zip"), tmp_path / "events"))
    as_float32 = [*values[:3], math.inf]
    np.testing.assert_equal(
        read,
        {
            "act/seed-7/pretrain": {"imitation/l1": [(1, 2, 0), (2, 1, 9.5)]},
            "pac-act/seed-7/posttrain": {
                "ppo/kl": [(index * 2**32, as_float32[index], 1.8e9 + index / 8) for index in range(4)],
                "힘": [(index * 2**32, index, 1.8e9 + index / 8) for index in range(4)],
            },
        },
    )
    assert client.get(f"{API}/jobs/{jobs['pretrain']}/metrics?wall_times=true").json() == {
        "imitation/l1": {"steps": [1, 2], "values": [2, 1], "wall_times": [None, 9.5]}
    }


class TestTheFirstRelease:
    @pytest.fixture
    def settings(self, tmp_path):
        return Settings(home=shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "home"))

    def test_its_curves_export_from_the_server_and_from_their_archive(self, client, tmp_path):
        answers = json.loads((DATA / "homes/0.1.0/answers.json").read_text())["api"]
        jobs = client.get(f"{API}/experiments/1").json()["jobs"]
        expected = [
            {
                name: [
                    (step, np.float32(value), 0)
                    for step, value in zip(curve["steps"], curve["values"], strict=True)
                ]
                for name, curve in answers[f"/jobs/{job['id']}/metrics"].items()
            }
            for job in jobs
            if answers[f"/jobs/{job['id']}/metrics"]
        ]
        read = scalars(unzipped(client.get(f"{API}/experiments/1/tensorboard.zip"), tmp_path / "served"))
        assert len(read) == len(expected) > 1
        assert all(curves in read.values() for curves in expected)
        run = unzipped(client.get(f"{API}/experiments/1/archive.zip"), tmp_path / "run")
        assert export(run, tmp_path / "exported").exit_code == 0
        assert scalars(tmp_path / "exported") == read


def test_a_run_folder_exports_what_a_resumed_job_kept_and_labels_stay_inside_it(tmp_path):
    labels = ["../../a b", "a/b", "A?B", "..."]
    methods = [
        {"method": "act", "label": label, "overrides": {"pretrain": {"updates": 10 + index}}}
        for index, label in enumerate(labels)
    ]
    run = LocalRun(resolve({"task": "contour", "methods": methods, "seeds": [1]}), tmp_path / "run")
    assert "no plan.json" in export(run.folder, tmp_path / "out").output
    started = time.time()
    with run.claimed():
        assert "logged a curve" in export(run.folder, tmp_path / "out").output
        for index, variant in enumerate(run.plan.runs):
            folder = run.folder / "jobs" / variant.checkpoint_job
            folder.mkdir(parents=True)
            first, second = (Context(folder, [], folder, lambda _: None, lambda: True) for _ in range(2))
            first.metrics(1, {"loss": index})
            with pytest.raises(StoppedError):
                first.progress(1, 2, dict)
            first.metrics(2, {"loss": -1})
            resumed = time.time()
            second.restore()
            second.metrics(2, {"loss": index})
        with (folder / "metrics.jsonl").open("a") as file:
            file.write('{"step": 3, "val')
    assert export(run.folder, tmp_path / "out").exit_code == 0
    read = scalars(tmp_path / "out")
    names = ["a_b", "a_b-2", "A_B-3", "unnamed"]
    assert {name: [point[:2] for point in tags["loss"]] for name, tags in read.items()} == {
        f"{name}/seed-1/pretrain": [(1, index), (2, index)] for index, name in enumerate(names)
    }
    before, after = (point[2] for point in read["unnamed/seed-1/pretrain"]["loss"])
    assert started <= before <= resumed <= after <= time.time()
    assert "not empty" in export(run.folder, tmp_path / "out").output
