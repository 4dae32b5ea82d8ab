"""Runs that are uploaded before they end, after they fail, and shard by shard."""

import io
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pacact_backend.jobs import lifecycle
from pacact_engine.interop.importing.progress import files_to_upload
from pacact_engine.planning.shards import WHOLE, Shard
from pacact_engine.runtime.capacity import Machine
from pacact_engine.runtime.local import LocalRun
from pacact_engine.runtime.manifest import write_manifest
from pacact_engine.runtime.scheduler import Scheduler
from pacact_engine.spec.resolve import resolve
from tests.people import person
from tests.running import run_queued
from tests.samples import toy

API = "/api/v1"
SWEEP = toy(methods=["act"], seeds=[1, 2], pretrain={"updates": 20})
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def run(folder, raw=SWEEP, shard=WHOLE, stop_when=lambda events: False):
    local, events = LocalRun(resolve(raw), folder, shard=shard), []
    with local.claimed():
        Scheduler(
            local, Machine(1, 64e9), lambda _, event: events.append(event), lambda: stop_when(events)
        ).run()
    return local


def packed(folder):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in files_to_upload(folder):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


def upload(client, content, headers=None):
    response = client.post(f"{API}/imports", content=content, headers=headers)
    assert response.is_success, response.text
    return response.json(), client.get(f"{API}/experiments/{response.json()['id']}").json()


def figures(rows):
    return [(row["seed"], row["protocol"], row["successes"], row["mean_steps"]) for row in rows]


def shown_figures(client, experiment):
    return figures(client.get(f"{API}/experiments/{experiment['id']}/summary").json()["results"])


@pytest.fixture(scope="module")
def stopped_then_finished(tmp_path_factory):
    """One folder, packed while its second training is under way, and again at its end."""

    def is_in_second_training(events):
        return sum(event["type"] == "started" for event in events) == 4 and events[-1]["type"] == "progress"

    folder = tmp_path_factory.mktemp("run")
    local = run(folder, stop_when=is_in_second_training)
    log = folder / "jobs" / local.plan.runs[1].checkpoint_job / "metrics.jsonl"
    log.write_text(log.read_text() + '{"step": 9, "val')
    assert log.with_name("resume.safetensors").exists()
    stopped = packed(folder)
    return stopped, run(folder), packed(folder)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return [run(tmp_path_factory.mktemp("shard"), shard=Shard(number, 2)) for number in (1, 2)]


def test_an_unfinished_run_shows_what_it_has_and_a_later_upload_completes_it(
    client, database, stopped_then_finished
):
    stopped, local, finished = stopped_then_finished
    names = zipfile.ZipFile(io.BytesIO(stopped)).namelist()
    assert not [name for name in names if "resume" in name or name.startswith("cache")]
    answer, early = upload(client, stopped)
    assert (early["state"], answer["note"]) == ("cancelled", early["error"])
    assert "lack 2 of its 5 stages" in client.get(answer["url"]).text
    assert [job["state"] for job in early["jobs"]] == ["succeeded"] * 3 + ["cancelled"] * 2
    assert {seed for seed, *_ in shown_figures(client, early)} == {1}
    curve = f"{API}/jobs/{early['jobs'][3]['id']}/metrics"
    assert 0 < len(client.get(curve).json()["imitation/l1"]["steps"]) < 20
    with database.write() as session:
        assert lifecycle.claim(session, "worker", ["cpu"], 60) is None

    answer, late = upload(client, finished)
    assert (late["id"], late["state"], late["error"], answer["note"]) == (
        early["id"],
        "succeeded",
        None,
        None,
    )
    assert shown_figures(client, late) == figures(local.outputs().rows)
    expected = local.outputs().curves(local.plan.runs[1].checkpoint_job)["imitation/l1"]
    assert client.get(curve).json()["imitation/l1"]["values"] == expected.values.tolist()
    assert client.get(f"{API}/jobs/{late['jobs'][3]['id']}/checkpoint.zip").status_code == 200
    assert upload(client, stopped)[1]["state"] == "succeeded"
    assert client.get(f"{API}/experiments").json()["total"] == 1


@sqlite_only
def test_resume_runs_the_rest_on_the_server_and_a_later_upload_is_kept_apart(
    client, database, stopped_then_finished
):
    stopped, local, finished = stopped_then_finished
    _, early = upload(client, stopped)
    client.post(f"{API}/experiments/{early['id']}/resume")
    run_queued(database)
    assert shown_figures(client, early) == figures(local.outputs().rows)
    assert upload(client, stopped)[1]["id"] == early["id"]
    answer, apart = upload(client, finished)
    assert (apart["id"] != early["id"], apart["state"]) == (True, "succeeded")
    assert (
        answer["note"]
        == f"It is kept apart from experiment {early['id']}, which has been resumed on the server."
    )


@sqlite_only
def test_a_failed_run_shows_its_error_and_its_curve(client, tmp_path):
    run(tmp_path, toy(methods=["act"], pretrain={"learning_rate": 1e6}))
    _, failed = upload(client, packed(tmp_path))
    assert (failed["state"], [job["state"] for job in failed["jobs"]]) == (
        "failed",
        ["succeeded", "failed", "cancelled"],
    )
    assert "Pretrain act failed: Training diverged" in failed["error"]
    assert client.get(f"{API}/jobs/{failed['jobs'][1]['id']}/metrics").json()


def test_shards_uploaded_at_once_by_two_people_join(client, database, shards, stopped_then_finished):
    colleague = person(database, "colleague")
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(upload, [client] * 2, [packed(shard.folder) for shard in shards], [None, colleague])
        )
    assert answers[0][0]["id"] == answers[1][0]["id"]
    joined = client.get(f"{API}/experiments/{answers[0][0]['id']}").json()
    _, whole, finished = stopped_then_finished
    assert (joined["state"], shown_figures(client, joined)) == ("succeeded", figures(whole.outputs().rows))
    assert upload(client, finished)[1]["id"] != joined["id"], (
        "A whole run of the same spec is another experiment"
    )


@sqlite_only
def test_a_shard_with_other_weights_replaces_nothing_and_is_not_lost(client, shards, tmp_path):
    _, first = upload(client, packed(shards[0].folder))
    other = shutil.copytree(shards[0].folder, tmp_path / "other")
    folder = other / "jobs" / shards[0].plan.runs[0].checkpoint_job
    weights = bytearray((folder / "policy/model.safetensors").read_bytes())
    weights[-4] ^= 1
    (folder / "policy/model.safetensors").write_bytes(weights)
    write_manifest(folder)
    answer, apart = upload(client, packed(other))
    assert "holds another outcome of 'Pretrain act, seed 1'" in answer["note"]
    assert upload(client, packed(other))[1]["id"] == apart["id"] != first["id"]
    assert upload(client, packed(shards[1].folder))[1]["id"] == first["id"]


@sqlite_only
def test_a_result_without_its_input_is_refused(client, shards, tmp_path):
    copy = shutil.copytree(shards[0].folder, tmp_path / "copy")
    shutil.rmtree(copy / "jobs" / shards[0].plan.runs[0].checkpoint_job)
    refusal = client.post(f"{API}/imports", content=packed(copy))
    assert (refusal.is_success, "only partly copied" in refusal.text) == (False, True)
