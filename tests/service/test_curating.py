"""From real demonstrations to offline results, with every job run for real in this process."""

import numpy as np

from pacact_engine.core.features import ACTION, FORCE, STATE
from pacact_engine.data.camera_changes import CAMERA_CHANGES
from tests.lerobot_files import zipped
from tests.running import run_queued
from tests.service.store_lab import API, on_sqlite
from tests.teleoperated import CAMERA, JOINTS, episodes, written


def imported(client, database, folder, recorded):
    written(folder, [frames | {FORCE: frames[STATE][:, :3]} for frames in recorded])
    job_id = client.post(f"{API}/imports", params={"name": folder.name}, content=zipped(folder)).json()["id"]
    run_queued(database)
    return job_id


def flagged(client, job_id):
    answer = client.get(f"{API}/datasets/{job_id}/flags").json()
    return [(flag["episode"], flag["kind"]) for flag in answer["flags"]], answer["cameras_pending"]


@on_sqlite
def test_flagged_episodes_are_left_out_force_is_chosen_and_corrections_are_added(client, database, tmp_path):
    demos, [rollout] = episodes(10, camera=True), episodes(1, seed=1, camera=True)
    demos[2][ACTION] *= -1
    demos[6][CAMERA][:] = 0
    rollout["intervention"] = np.arange(len(rollout[ACTION])) >= 30
    first = imported(client, database, tmp_path / "demos", demos)
    second = imported(client, database, tmp_path / "rollouts", [rollout])
    assert flagged(client, first) == ([(2, "unusual actions"), (6, "frozen camera")], None)
    assert f"Not given to a policy: {FORCE}." in client.get(f"/datasets/{first}").text

    inputs = {key: key for key in (STATE, FORCE, CAMERA)}
    wanted = {
        "name": "both",
        "sources": [{"id": first, "leave_out": [2, 6]}, {"id": second}],
        "inputs": inputs,
    }
    refused = client.post(f"{API}/datasets", json=wanted | {"inputs": {FORCE: "wrench"}})
    assert (refused.status_code, refused.json()["detail"][:27]) == (409, "demos has no signal wrench.")
    made = client.post(f"{API}/datasets", json=wanted).json()["id"]
    assert client.post(f"{API}/datasets", json=wanted).json()["id"] == made
    run_queued(database)
    detail = client.get(f"{API}/datasets/{made}").json()
    kept = [len(frames[ACTION]) for index, frames in enumerate(demos) if index not in (2, 6)]
    assert (detail["lengths"], detail["unused"]) == ([*kept, len(rollout[ACTION]) - 30], [])
    assert (
        "demos, without episodes 2, 6; and rollouts, its corrections only."
        in client.get(f"/datasets/{made}").text
    )

    spec = {
        "task": "offline",
        "dataset": made,
        "scene": {"image_size_px": 16},
        "pretrain": {"updates": 2, "validations": 1},
    }
    without_force = client.post(f"{API}/experiments", json=spec | {"scene": {"force": False}})
    assert without_force.json()["detail"][0]["field"] == "scene.force"
    assert client.post(f"{API}/experiments", json=spec).status_code == 201
    run_queued(database)
    [row] = client.get(f"{API}/experiments/1/summary").json()["offline"]
    [config] = database.settings.home.glob("jobs/*/1/policy/config.json")
    assert f'"{FORCE}"' in config.read_text()
    assert row["report"]["l1"]["policy"] == row["l1"]
    assert row["warnings"]
    page = client.get("/experiments/1").text
    assert all(
        words in page for words in ("Offline error by joint", "Offline error by episode", row["warnings"][0])
    )
    panels = client.get(f"{API}/experiments/1/figures/predicted-actions.json").json()["panels"]
    assert [panel["title"] for panel in panels] == list(JOINTS)
    assert [series["label"] for series in panels[0]["series"]] == ["real action", "act"]


@on_sqlite
def test_a_worker_checks_the_cameras_of_a_dataset_that_an_earlier_release_imported(
    client, database, tmp_path
):
    demos = episodes(2, camera=True)
    demos[1][CAMERA][:] = 0
    job_id = imported(client, database, tmp_path / "demos", demos)
    (database.store.folder(job_id, 1) / CAMERA_CHANGES).unlink()
    assert flagged(client, job_id) == ([], "Waiting for a worker to check the cameras. None is running.")
    run_queued(database)
    assert flagged(client, job_id) == ([(1, "frozen camera")], None)
