"""Real `pacact serve`, Celery workers and jobs."""

import io
import json
import os
import signal
import subprocess
import sys
import zipfile

import psutil

from pacact_engine.analysis.figures.export import MEDIA_TYPES
from pacact_worker import guard
from tests.samples import TINY, tiny, without_timings
from tests.servers import alive, serving, wait_for


def test_the_server_gives_the_results_of_a_local_run(tmp_path, tiny_run):
    with serving(tmp_path / "home") as server:
        experiment = server.submit(TINY)
        ended = server.ended(experiment)
        assert (ended["state"], [job["attempt"] for job in ended["jobs"]]) == ("succeeded", [1] * 5)
        api, local = f"/experiments/{experiment}", tiny_run.outputs()
        summary = server.api.get(f"{api}/summary").json()
        assert without_timings(summary["results"]) == without_timings(local.rows)
        for job in ended["jobs"]:
            stored = server.api.get(f"/jobs/{job['id']}/metrics").json()
            assert {name: one["values"] for name, one in stored.items()} == {
                name: curve.values.tolist() for name, curve in local.curves(job["id"]).items()
            }
        for extension, start in zip(
            MEDIA_TYPES, [b"<?xml", b"%PDF", b"\x89PNG", b"\xef\xbb\xbfpanel"], strict=True
        ):
            assert server.api.get(f"{api}/figures/trajectories.{extension}").content.startswith(start)
        with zipfile.ZipFile(io.BytesIO(server.api.get(f"{api}/archive.zip").content)) as archive:
            assert json.loads(archive.read("summary.json")) == summary
            for row in summary["results"]:
                assert {row["steps_file"], f"{row['checkpoint']}/model.safetensors"} <= set(
                    archive.namelist()
                )
        family = psutil.Process(server.process.pid).children(recursive=True)
    assert (server.process.returncode, alive(family)) == (0, [])


def test_a_diverging_job_fails_once_with_its_reason_curve_and_checkpoint(tmp_path):
    with serving(tmp_path / "home") as server:
        ended = server.ended(server.submit(tiny(pretrain={"learning_rate": 1e6})))
        job = ended["jobs"][1]
        assert (ended["state"], job["attempt"]) == ("failed", 1)
        assert ended["error"].startswith("Training diverged at update")
        series = server.api.get("/experiments/1/figures/learning-curve.json").json()["panels"][0]["series"][0]
        assert series["y"][0] > 0
        assert series["broken_x"] == series["x"][-1:]
        assert server.api.get(f"/jobs/{job['id']}/checkpoint.zip").content.startswith(b"PK")


def test_the_demo_is_queued_only_if_there_is_no_experiment(tmp_path):
    for _ in range(2):
        with serving(tmp_path / "home", "--demo", "--no-worker") as server:
            listed = server.api.get("/experiments").json()["items"]
            assert [item["name"] for item in listed] == ["contour-few-demos", "contour-quick"]


def test_the_guard_kills_a_job_and_its_children_when_the_worker_falls_silent():
    command = [sys.executable, guard.__file__, "0.5", "sh", "-c", "sleep 60 & echo $!; wait"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        grandchild = psutil.Process(int(process.stdout.readline()))
        assert os.getpgid(grandchild.pid) == process.pid
        assert process.wait(30) == -signal.SIGKILL
    wait_for(lambda: not alive([grandchild]), "the group to end", 5)
