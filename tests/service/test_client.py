"""The client and its commands, and the imports and exports that they reach, on a real server and worker."""

import json
import os
import shutil
import time
import zipfile

import numpy as np
import pytest

from pacact_backend.client import Client, ServerError
from pacact_engine.core.errors import PacactError
from pacact_engine.interop.openpi.wire import pack
from tests import lerobot_files as files
from tests.mock_policy import mock_server
from tests.samples import DATA, TINY, pacact, tiny, without_timings
from tests.servers import free_port, policy_server, serving

pytestmark = pytest.mark.xdist_group("client")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("client") / "home", upload_limit_gb=0.02) as server:
        server.token = server.api.headers["authorization"].split()[1]
        yield server


@pytest.fixture
def api(server):
    with Client(server.url, server.token) as client:
        yield client


@pytest.fixture
def command(server, tmp_path):
    environment = os.environ | {"PACACT_URL": server.url, "PACACT_TOKEN": server.token}
    return lambda *arguments, **changes: pacact(*arguments, env=environment | changes, cwd=tmp_path)


def test_an_uploaded_run_is_reviewed_like_any_other_and_never_stands_in_for_our_own_jobs(
    server, api, tiny_run, tmp_path
):
    folder = shutil.copytree(tiny_run.folder, tmp_path / "slurm-7")
    result = folder / "jobs" / tiny_run.plan.runs[0].last_job / "result.json"
    files.edit_json(result, rows=[row | {"successes": 2} for row in json.loads(result.read_text())["rows"]])
    number = int(api.upload(folder).id)
    assert int(api.upload(folder).id) == number

    def figures(rows):
        return [{key: one for key, one in row.items() if not str(one).startswith("jobs/")} for row in rows]

    assert figures(api.results(number)["results"]) == figures(tiny_run.outputs().rows)
    assert (api.show(number).state, api.show(number).tags) == ("succeeded", ["uploaded"])
    for view in ("replay", "lineage", "figures/learning-curve.svg", "episodes"):
        assert server.api.get(f"/experiments/{number}/{view}").status_code == 200
    assert server.api.post("/experiments/preview", json=TINY).json()["reused"] == 0
    again = api.upload(api.download(number, tmp_path / "all.zip"))
    assert figures(api.results(int(again.id))["results"]) == figures(tiny_run.outputs().rows)

    uploaded = api.show(number).jobs[1].id
    (server.home / "jobs" / uploaded / "1/policy/model.safetensors").unlink()
    assert server.api.get(f"/jobs/{uploaded}/checkpoint.zip").status_code == 409
    assert int(api.upload(folder).id) == number
    assert server.api.get(f"/jobs/{uploaded}/checkpoint.zip").status_code == 200

    total = api.experiments().total
    weights = folder / "jobs" / tiny_run.plan.runs[0].checkpoint_job / "policy/model.safetensors"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-4] + bytes([whole[-4] ^ 1]) + whole[-3:])
    with pytest.raises(ServerError, match="has changed since it was made"):
        api.upload(folder)
    weights.write_bytes(whole)
    files.cut(result.with_name("force-0-steps.parquet"))
    with pytest.raises(ServerError, match=r"^jobs/\w+/force-0-steps\.parquet cannot be read"):
        api.upload(folder)
    result.unlink()
    with pytest.raises(ServerError, match="Evaluate act has not finished"):
        api.upload(folder)
    assert api.experiments().total == total


@pytest.mark.slow
def test_from_an_imported_dataset_to_an_exported_policy_in_the_terminal(command, server, tmp_path):
    dataset = command("import", DATA / "dataset_v21").stdout.strip()
    spec = server.api.get(f"/jobs/{dataset}/spec").json() | {
        "name": "[red]mine",
        "preset": "smoke",
        "pretrain": {"updates": 4},
    }
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    submitted = command("submit", "spec.json", "--wait")
    assert submitted.returncode == 0, submitted.stderr
    number, titles, row = submitted.stdout.splitlines()
    assert "Pretrain act: succeeded" in submitted.stderr
    [offline] = json.loads(command("results", number, "--json").stdout)["offline"]
    assert "L1 error" in titles and f"{offline['l1']:.3f}" in row
    assert "[red]mine" in command("list", "mine").stdout
    assert "on the held-out episodes" in command("logs", number).stdout
    job = json.loads(command("show", number, "--json").stdout)["jobs"][1]["id"]
    assert "not a ResNet" in command("download", job, "--what", "lerobot").stderr
    with zipfile.ZipFile(tmp_path / command("download", job, "--what", "onnx").stdout.strip()) as archive:
        assert archive.namelist() == [f"onnx-{job}/policy.onnx", f"onnx-{job}/README.md"]
        assert dataset in archive.read(f"onnx-{job}/README.md").decode()
    with zipfile.ZipFile(
        tmp_path / command("download", number, "--what", "tensorboard").stdout.strip()
    ) as archive:
        assert [name.split("/")[2] for name in archive.namelist()] == ["pretrain"]
    for curve in server.api.get(f"/jobs/{job}/metrics?wall_times=true").json().values():
        assert 0 < curve["wall_times"][0] <= curve["wall_times"][-1] <= time.time()
    assert "exists" in command("download", job, "--what", "onnx").stderr
    assert pacact("clean", "--home", server.home).returncode == 0
    assert server.api.get(f"/datasets/{dataset}").json()["lengths"] == [30, 30, 30]


def test_a_refused_upload_leaves_no_files(server, api, tmp_path):
    files.with_nan(files.copy("dataset_v3", tmp_path / "broken"))
    with pytest.raises(PacactError, match=f"^{files.ROWS}: action is NaN"):
        api.upload(tmp_path / "broken")
    with pytest.raises(ServerError, match=r"^joints cannot be renamed"):
        api.upload(DATA / "dataset_v3", rename={"action": "action", "joints": "observation.state"})
    for content, status, words in [
        (files.zipped(DATA / "dataset_v3")[:5000], 409, "cut off"),
        (files.zipped(DATA / "dataset_v3", extra={"zeros": bytes(21_000_000)}), 409, "past the limit"),
        (bytes(20_000_001), 413, "past the limit"),
    ]:
        response = server.api.post("/imports", content=content)
        assert (response.status_code, words in response.json()["detail"]) == (status, True)
    [refused] = [one for one in server.api.get("/imports").json() if one["name"] == "broken"]
    assert not list((server.home / "uploads").iterdir())
    assert not list((server.home / "jobs" / refused["id"]).rglob("*.parquet"))
    assert server.api.get(f"/datasets/{refused['id']}").status_code == 409
    assert server.api.delete(f"/imports/{refused['id']}").status_code == 204


def test_a_registered_server_is_tested_anew_each_time(server, api, tiny_run):
    spec = tiny(
        methods=[{"method": "remote", "server": "ours"}], evaluation={"episodes": 1, "protocols": "force"}
    )
    with pytest.raises(ServerError, match=r"methods\.0\.server: no policy server is registered as ours"):
        api.submit(spec)
    with policy_server(tiny_run.folder / tiny_run.outputs().rows[0]["checkpoint"]) as address:
        assert server.api.post("/servers", json={"name": "Ours", "address": address}).status_code == 201
        ended = api.wait(api.submit(spec))
    assert ended.state == "succeeded", ended.error
    [row] = without_timings(api.results(ended.id)["results"])
    assert (row["variant"], row["readings"], row["policy_faults"]) == ("ours", 300, 0)
    assert server.api.get(f"{server.url}/experiments/{ended.id}").status_code == 200
    assert "The policy server ours at" in api.wait(api.submit(spec)).error


def test_a_server_that_fails_after_connect_fails_the_experiment_and_its_api_key_shows_nowhere(server, api):
    def answer(socket, observation, number):
        socket.send(pack({"actions": np.zeros((8, 32))}) if number == 0 else "s3cret is over its quota")

    with mock_server(answer, "s3cret") as address:
        given = {"name": "keyed", "address": address, "api_key": "s3cret", "padded_actions": True}
        server.api.post("/servers", json=given).raise_for_status()
        spec = tiny(methods=[{"method": "remote", "server": "keyed"}])
        ended = api.wait(api.submit(spec))
    assert [job.state for job in ended.jobs] == ["succeeded", "failed"]
    page = server.api.get(f"{server.url}/experiments/{ended.id}").text
    assert "played none of 2 test episodes to its end: [API key] is over its quota" in page
    answers = [server.api.get(f"/experiments/{ended.id}{view}") for view in ("", "/spec", "/lineage")]
    shown = [page.encode(), *(answer.raise_for_status().content for answer in answers)]
    stored = [path for job in ended.jobs for path in (server.home / "jobs" / job.id).rglob("*.*")]
    assert {"job.json", "server.json", "log.txt"} <= {path.name for path in stored}
    assert b"s3cret" not in b"".join([*shown, *(path.read_bytes() for path in stored)])


def test_cancelling_and_the_errors_of_the_commands(command, api):
    number = api.submit({"task": "contour"})
    assert command("cancel", number).stdout == f"#{number}: cancelled\n"
    for arguments, changes, words in [
        (["show", 999], {}, "There is no experiment 999."),
        (["list"], {"PACACT_TOKEN": ""}, "set PACACT_TOKEN"),
        (["list"], {"PACACT_URL": f"127.0.0.1:{free_port()}"}, "No answer from http://127.0.0.1"),
    ]:
        refused = command(*arguments, **changes)
        assert (refused.returncode, words in refused.stderr) == (2, True), refused.stderr


@pytest.mark.slow
def test_trials_are_added_from_a_folder_and_from_python_and_listed(api, command, tmp_path):
    job = api.upload(DATA / "act_checkpoint").id
    (folder := tmp_path / "monday").mkdir()
    (folder / "trials.csv").write_text("trial,outcome\n1,success\n2,safety stop\n")
    (log := folder / "force_2.csv").write_text("time_s,fx,fy,fz\n0,0,0,9\n1.5,0,60,80\n")
    added = command("trials", "add", job, "monday")
    assert (added.returncode, added.stdout) == (0, "Added 2 trials. The checkpoint has 2.\n")
    assert "Trial 2: Its force starts at 9.0 N" in added.stderr
    assert api.add_trials(job, folder).known == 2
    assert api.add_trial(job, "time-out", notes="[b]", force=log).duration_s == 1.5
    listed = command("trials", "list", job).stdout.splitlines()
    assert [line.split()[1:] for line in listed[2:]] == [
        ["monday/2", "safety", "stop", "1.5", "100.0"],
        ["–", "time-out", "1.5", "100.0", "[b]"],
    ]
