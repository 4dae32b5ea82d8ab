"""Real `pacact serve`, Celery workers and jobs."""

import io
import json
import os
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest

from pacact_backend.db.migrate import open_database
from pacact_backend.serving import queue_demo
from pacact_backend.settings import Settings
from pacact_engine.analysis.figures.export import MEDIA_TYPES
from pacact_worker import guard
from tests.lerobot_files import zipped
from tests.samples import DATA, TINY, pacact, tiny, without_timings
from tests.servers import alive, serving, wait_for

pytestmark = pytest.mark.xdist_group("stack")

NOISY_PACKAGE = """
import ctypes, os
from pacact_toy import TOY as TASK

print("Hello from Python")
os.write(1, b"Hello from the descriptor\\n")
ctypes.CDLL(None).puts(b"Hello from C")
"""
ENDLESS_IMPORTS = """
import sys, time
if sys.orig_argv[1:4] == ["-P", "-m", "pacact_worker.job_process"] and '"stage": "dataset"' in sys.orig_argv[4]:
    time.sleep(600)
"""
NOISY_JOBS = """
import ctypes

def when_a_job_begins(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("job.json"):
        ctypes.CDLL(None).puts(b"Hello from C")

sys.addaudithook(when_a_job_begins)
"""


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """The environment of an installation with a task package and jobs that print, and whose imports never end."""
    site = tmp_path_factory.mktemp("site")
    (site / "noisy.py").write_text(NOISY_PACKAGE)
    (site / "noisy-1.dist-info").mkdir()
    (site / "noisy-1.dist-info/METADATA").write_text("Name: noisy\nVersion: 1\n")
    (site / "noisy-1.dist-info/entry_points.txt").write_text("[pacact.tasks]\nnoisy = noisy:TASK\n")
    (site / "sitecustomize.py").write_text(ENDLESS_IMPORTS + NOISY_JOBS)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, awkward):
    """At its end the server must stop cleanly, and leave no process, and no file outside its home."""
    folder = tmp_path_factory.mktemp("stack")
    with serving(folder / "home?a=1;b#c %41", variables=awkward) as server:
        yield server
        family = psutil.Process(server.process.pid).children(recursive=True)
    assert (server.process.returncode, alive(family), list(folder.iterdir())) == (0, [], [server.home])


@pytest.mark.slow
def test_the_server_gives_the_results_of_a_local_run(server, tiny_run):
    experiment = server.submit(TINY)
    ended = server.ended(experiment)
    assert (ended["state"], [job["attempt"] for job in ended["jobs"]]) == ("succeeded", [1] * 5)
    api, local = f"/experiments/{experiment}", tiny_run.outputs()
    summary = server.api.get(f"{api}/summary").json()
    assert without_timings(summary["results"]) == without_timings(local.rows)
    for job in ended["jobs"]:
        stored = server.api.get(f"/jobs/{job['id']}/metrics").json()
        assert {name: curve["values"] for name, curve in stored.items()} == {
            name: curve.values.tolist() for name, curve in local.curves(job["id"]).items()
        }
        assert "Hello from C" in server.api.get(f"/jobs/{job['id']}/log").text
    for extension, start in zip(
        MEDIA_TYPES, [b"<?xml", b"%PDF", b"\x89PNG", b"\xef\xbb\xbfpanel"], strict=True
    ):
        assert server.api.get(f"{api}/figures/trajectories.{extension}").content.startswith(start)
    with zipfile.ZipFile(io.BytesIO(server.api.get(f"{api}/archive.zip").content)) as archive:
        assert json.loads(archive.read("summary.json")) == summary
        for row in summary["results"]:
            assert {row["steps_file"], f"{row['checkpoint']}/model.safetensors"} <= set(archive.namelist())


def test_a_diverging_job_fails_once_with_its_reason_curve_and_checkpoint(server):
    ended = server.ended(server.submit(tiny(pretrain={"learning_rate": 1e6})))
    job = ended["jobs"][1]
    assert (ended["state"], job["attempt"]) == ("failed", 1)
    assert ended["error"].startswith("Training diverged at step")
    figure = server.api.get(f"/experiments/{ended['id']}/figures/learning-curve.json").json()
    series = figure["panels"][0]["series"][0]
    assert series["y"][0] > 0
    assert series["broken_x"] == series["x"][-1:]
    assert server.api.get(f"/jobs/{job['id']}/checkpoint.zip").content.startswith(b"PK")


def test_a_long_import_holds_up_no_preview_and_ends_when_it_is_cancelled(server):
    def import_processes():
        family = psutil.Process(server.process.pid).children(recursive=True)
        return [process for process in family if imported in " ".join(process.cmdline())]

    demonstrations = server.ended(server.submit(TINY))["jobs"][0]["id"]
    imported = server.api.post("/imports", content=zipped(DATA / "dataset_v3")).json()["id"]
    processes = wait_for(import_processes, "the import to start", errors=psutil.Error)
    video = f"/datasets/{demonstrations}/episodes/0/video.mp4"
    wait_for(lambda: server.api.get(video).status_code == 200, "the preview", 60)
    assert server.api.get(f"/imports/{imported}").json()["state"] == "running"
    assert server.api.post(f"/imports/{imported}/cancel").json()["state"] == "cancelled"
    wait_for(lambda: not alive(processes), "the import to end", 30)


@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_a_package_that_prints_stays_out_of_a_commands_output(awkward, tmp_path, unbuffered):
    (tmp_path / "spec.yaml").write_text("task: noisy")
    done = pacact(
        "validate", tmp_path / "spec.yaml", env=os.environ | awkward | {"PYTHONUNBUFFERED": unbuffered}
    )
    assert (json.loads(done.stdout)["task"], done.stderr.count("Hello from")) == ("noisy", 3)


def test_the_demo_is_queued_only_if_there_is_no_experiment(tmp_path):
    with serving(tmp_path / "home", "--demo", "--no-worker") as server:
        database = open_database(Settings(home=server.home))
        queue_demo(database)
        database.engine.dispose()
        listed = server.api.get("/experiments").json()["items"]
        assert [item["name"] for item in listed] == ["contour-quick", "contour-few-demos"]
        first = server.api.get("/experiments/1/spec").json()
        assert (first["demos"], first["methods"]) == ({"episodes": 10}, ["act", "pac-act-plus"])


def test_the_guard_kills_a_job_and_its_children_when_the_worker_falls_silent():
    command = [sys.executable, guard.__file__, "0.5", "sh", "-c", "sleep 60 & echo $!; wait"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        grandchild = psutil.Process(int(process.stdout.readline()))
        assert os.getpgid(grandchild.pid) == process.pid
        assert process.wait(30) == -signal.SIGKILL
    wait_for(lambda: not alive([grandchild]), "the group to end", 5)
