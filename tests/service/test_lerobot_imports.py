"""LeRobot's datasets and checkpoints on the server. The Hub is a stand-in on loopback."""

import io
import zipfile

import numpy as np
import pytest
from typer.testing import CliRunner

from pacact_backend.cli import app
from pacact_backend.settings import Settings
from pacact_engine.core.files import read_json, write_json, write_table
from pacact_engine.interop.importing.finding import find, import_job
from pacact_engine.planning.derive import from_import
from pacact_engine.planning.fitting import fits
from pacact_engine.planning.planner import make_plan
from pacact_engine.runtime.local import import_into
from pacact_engine.spec.resolve import resolve
from tests import lerobot_files as files
from tests.hub import stand_in_hub
from tests.lerobot_checkpoints import foreign
from tests.running import run_queued
from tests.samples import DATA, stored_in

API = "/api/v1"
STATE, ENVIRONMENT, TOP = "observation.state", "observation.environment_state", "observation.images.top"


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", upload_limit_gb=0.002)


@pytest.fixture
def hub(monkeypatch):
    with stand_in_hub(monkeypatch) as hub:
        hub.repositories["datasets/lab/arm"] = DATA / "dataset_v3"
        yield hub


def benchmark_dataset(root, fps, vectors, camera=None, size=None):
    """Two episodes of two frames, with the features of LeRobot's own dataset of a benchmark."""
    index = np.arange(4)
    rows = {key: [[float(row)] * width for row in index] for key, width in vectors.items()}
    rows |= {"timestamp": index % 2 / fps, "frame_index": index % 2, "episode_index": index // 2}
    rows |= {"index": index, "task_index": 0 * index, "next.done": index % 2 == 1}
    features = {key: {"dtype": "float32", "shape": [vectors.get(key, 1)]} for key in rows}
    features["next.done"]["dtype"] = "bool"
    listing = {
        "episode_index": [0, 1],
        "length": [2, 2],
        "data/chunk_index": [0, 0],
        "data/file_index": [0, 0],
    }
    if camera:
        rows[camera] = [files.still(np.zeros((*size, 3), np.uint8), "PNG")] * 4
        features[camera] = {"dtype": "image", "shape": [*size, 3], "names": ["height", "width", "channel"]}
    write_table(root / files.ROWS, rows)
    write_table(root / files.LISTING, listing)
    write_table(root / "meta/tasks.parquet", {"task_index": [0], "task": ["Do it."]})
    paths = {"data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"}
    about = {"codebase_version": "v3.0", "fps": fps, "total_episodes": 2, "features": features}
    write_json(root / "meta/info.json", about | paths)
    return root


@pytest.mark.parametrize(
    ("tasks", "fps", "vectors", "camera", "size"),
    [
        (["pusht"], 10, {STATE: 2, "action": 2}, "observation.image", (96, 96)),
        (["pusht"], 10, {STATE: 2, ENVIRONMENT: 16, "action": 2}, None, None),
        (["aloha-transfer", "aloha-insertion"], 50, {STATE: 14, "action": 14}, TOP, (480, 640)),
    ],
    ids=["pusht", "pusht_keypoints", "aloha_sim"],
)
def test_lerobots_datasets_and_checkpoints_fit_their_benchmarks_as_they_are(
    tmp_path, tasks, fps, vectors, camera, size
):
    inputs = {key: [width] for key, width in vectors.items() if key != "action"}
    if camera:
        inputs[camera] = [3, *size]
    act = files.copy("act_checkpoint", tmp_path / "act")
    diffusion = foreign(tmp_path / "diffusion", inputs, vectors["action"])
    features = {
        key: value for key, value in read_json(diffusion / "config.json").items() if "features" in key
    }
    files.edit_json(act / "config.json", **features)
    dataset = benchmark_dataset(tmp_path / "set", fps, vectors, camera, size)
    for root in (dataset, diffusion, act):
        differences = fits(import_job(find(root), "theirs").arguments)
        assert [task for task, own in differences.items() if not own] == tasks
    for root in (dataset, diffusion):
        job = import_into(tmp_path / "store", root)
        spec = resolve(from_import(stored_in(tmp_path / "store")(job.id)))
        assert (spec.task, make_plan(spec, stored_in(tmp_path / "store")).stored) == (tasks[0], (job.id,))


def imported(client, database, path, **body):
    answer = client.post(f"{API}/imports{path}", **body)
    assert answer.status_code == 201, answer.text
    run_queued(database)
    return client.get(f"{API}/imports/{answer.json()['id']}").json()


def test_a_hub_id_gives_the_import_that_its_zip_gives(client, database, hub, tmp_path, monkeypatch):
    dataset = imported(client, database, "/hub", json={"id": "lab/arm@v1"})
    zipped = client.post(f"{API}/imports?name=arm", content=files.zipped(DATA / "dataset_v3"))
    assert (dataset["state"], dataset["id"], hub.tokens) == ("succeeded", zipped.json()["id"], {None})
    local = CliRunner().invoke(app, ["import", "--hub", "datasets/lab/arm", "--out", str(tmp_path / "store")])
    assert local.stdout == f"{dataset['id']}\n"

    root = hub.repositories["models/lab/policy"] = foreign(tmp_path / "policy")
    own = sorted(path.name for path in root.iterdir())
    for name in ("checkpoints/100/config.json", "optimizer.pt", "train.py", ".gitattributes"):
        write_json(root / name, {})
    hub.downloaded.clear()
    monkeypatch.setenv("HF_TOKEN", "hf_token")
    policy = imported(client, database, "/hub", json={"id": "lab/policy"})
    assert (policy["family"], policy["fits"]["toy"], sorted(set(hub.downloaded))) == ("diffusion", [], own)
    assert "Bearer hf_token" in hub.tokens

    page = client.get("/imports").text
    assert "pacact task install lerobot" in page and "Export for" not in page
    with zipfile.ZipFile(
        io.BytesIO(client.get(f"{API}/jobs/{policy['id']}/checkpoint.zip").content)
    ) as archive:
        kept = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert kept == {name: (root / name).read_bytes() for name in own}
    assert (
        "only LeRobot's own code"
        in client.get(f"{API}/jobs/{policy['id']}/exports/onnx.zip").json()["detail"]
    )
    spec = client.get(f"{API}/jobs/{policy['id']}/spec").json()
    client.post(f"{API}/experiments", json=spec).raise_for_status()
    for path in (f"/new?checkpoint={policy['id']}", "/1", "/1/spec", "/1/lineage", "/new?clone=1"):
        assert client.get(f"/experiments{path}").status_code == 200, path


def test_what_the_hub_cannot_give_is_refused_with_its_cause(client, hub, tmp_path):
    large = hub.repositories["models/lab/large"] = foreign(tmp_path / "large")
    (large / "more.safetensors").write_bytes(bytes(3_000_000))
    hub.repositories["models/lab/arm"] = large
    for given, words in [
        ("http://127.0.0.1/lab/arm", "as OWNER/NAME"),
        ("lab/../arm", "as OWNER/NAME"),
        ("lab/none", "no dataset or model lab/none"),
        ("datasets/lab/arm@v2", "at the revision v2"),
        ("lab/arm", "Give datasets/lab/arm or models/lab/arm"),
        ("lab/large", "past the limit of 0.002 GB. Its largest file is more.safetensors"),
    ]:
        answer = client.post(f"{API}/imports/hub", json={"id": given})
        assert (answer.status_code, words in answer.json()["detail"]) == (409, True), answer.text
    assert (hub.downloaded, client.get(f"{API}/imports").json()) == ([], [])
    assert list((tmp_path / "home/uploads").iterdir()) == []


def test_an_import_is_made_again_under_other_keys(client, database, tmp_path):
    for root, camera in [
        (files.small_dataset(tmp_path / "set"), files.CAMERA),
        (foreign(tmp_path / "policy", {STATE: [2], "side": [3, 16, 16]}), "side"),
    ]:
        first = imported(client, database, f"?name=theirs&rename={camera}=left", content=files.zipped(root))
        path = f"/{first['id']}/rename"
        assert client.post(f"{API}/imports{path}", json={"rename": "left=left"}).status_code == 409
        second = imported(client, database, path, json={"rename": f"{STATE}={STATE}\nleft={TOP}"})
        assert (second["name"], second["renaming"]) == ("theirs, renamed", {camera: TOP})
        assert (second["state"], set(second["inputs"])) == ("succeeded", {STATE, TOP})
        assert client.get(f"{API}/imports/{first['id']}").json() == first
    assert first["fits"]["toy-camera"] and not second["fits"]["toy-camera"]
