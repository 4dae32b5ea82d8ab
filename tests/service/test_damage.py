"""Damaged output is named everywhere, is never served or reused, and is made again."""

import hashlib
import io
import shutil
import zipfile

import pytest
from sqlalchemy import select

from pacact_backend.db.models import JobManifest
from pacact_backend.jobs import files
from pacact_backend.upkeep import cleaning, doctor
from pacact_backend.web.downloads import Streamed, zip_blocks
from pacact_engine.core.errors import PacactError
from tests.service.store_lab import API, STEPS, WEIGHTS, StoreLab, cut_off, on_sqlite


@pytest.fixture
def lab(client, database):
    """It has one finished experiment: collect, pretrain and evaluate."""
    lab = StoreLab(client, database)
    lab.submit()
    lab.work()
    return lab


def examine(lab, thorough=False):
    return doctor.examine(lab.database.settings, doctor.all_checks(thorough)["results"])


def test_a_cut_off_test_is_named_everywhere_and_resume_makes_it_again(lab):
    test = lab.jobs(1)[2]
    assert examine(lab)[0] == "ok"
    assert lab.resume(1) == "succeeded"
    size = cut_off(lab.folder(test) / STEPS)
    named = f"{STEPS} has {size // 2:,} bytes instead of {size:,}"
    # The first of these finds the damage by failing to read the file.
    for path in (
        f"{API}/experiments/1/figures/force-histogram.json",
        f"{API}/experiments/1/figures/force-histogram.pdf",
        f"{API}/experiments/1/summary",
        f"{API}/experiments/1/archive.zip",
        "/experiments/1/episodes",
        "/compare?experiments=1",
    ):
        response = lab.client.get(path)
        assert (response.status_code, named in response.text) == (409, True), path
        assert "Resume experiment #1" in response.text
    page = lab.client.get("/experiments/1")
    assert (page.status_code, named in page.text, 'id="resume"' in page.text) == (200, True, True)
    assert lab.client.get(f"{API}/experiments/1/figures/learning-curve.json").status_code == 200
    assert "Damaged" in lab.client.get("/experiments").text
    verdict, finding = examine(lab)
    assert (verdict, test in finding, named in finding) == ("FAIL", True, True)

    assert (lab.resume(1), lab.work()) == ("queued", ["evaluate"])
    assert (lab.show(1)["state"], lab.show(1)["damage"], examine(lab)[0]) == ("succeeded", [], "ok")
    assert "Damaged" not in lab.client.get("/experiments").text
    assert f"jobs/{test}/{STEPS}" in lab.download("/experiments/1/archive.zip")
    assert [leftover.reason for leftover in cleaning.clean(lab.database)] == ["an attempt that was replaced"]


@on_sqlite
@pytest.mark.parametrize(("weights", "stages"), [(b"weights", []), (b"others", ["evaluate"])])
def test_lost_weights_are_trained_again_and_tested_again_only_if_they_differ(lab, weights, stages):
    policy = lab.jobs(1)[1]
    other = lab.submit(evaluation={"episodes": 11})
    lab.work()
    (lab.folder(policy) / WEIGHTS).unlink()
    for path in (
        f"/jobs/{policy}/checkpoint.zip",
        f"/jobs/{policy}/exports/onnx.zip",
        "/experiments/1/archive.zip",
    ):
        response = lab.client.get(API + path)
        assert (response.status_code, f"{WEIGHTS} is missing" in response.text) == (409, True), path
    spec = {"task": "contour", "methods": [{"method": "act", "checkpoint": policy}]}
    assert "Resume experiment #1" in lab.client.post(f"{API}/experiments", json=spec).text

    lab.resume(1)
    assert lab.client.get(f"/experiments/{other}").status_code == 200
    assert lab.client.get(f"{API}/jobs/{policy}/checkpoint.zip").status_code == 409
    assert lab.work(weights) == ["pretrain", *stages]
    assert lab.download(f"/jobs/{policy}/checkpoint.zip")[f"checkpoint-{policy}/model.safetensors"] == weights
    assert lab.show(1)["damage"] == []
    lab.resume(other)
    assert lab.work() == stages


@on_sqlite
def test_a_new_experiment_never_reuses_damaged_output(lab):
    dataset, policy, _ = lab.jobs(1)
    shutil.rmtree(lab.home / "jobs" / dataset)
    (lab.folder(policy) / WEIGHTS).write_bytes(b"WEIGHTS")
    assert lab.show(lab.submit())["state"] == "queued"
    assert lab.work() == ["collect", "pretrain"]
    assert examine(lab)[0] == "ok"


@on_sqlite
def test_a_job_does_not_run_on_an_input_that_was_damaged_after_submission(lab):
    later = lab.submit(seeds=[7])
    cut_off(lab.folder(lab.jobs(1)[0]) / "dataset/videos/0.mp4")
    lab.work()
    assert lab.show(later)["state"] == "failed"
    assert "dataset/videos/0.mp4 has 3 bytes instead of 6" in lab.show(later)["error"]
    lab.resume(later)
    assert (lab.work(), lab.show(later)["state"]) == (["collect", "pretrain", "evaluate"], "succeeded")


@on_sqlite
def test_files_that_are_put_back_clear_the_damage(lab, tmp_path):
    folder = lab.folder(lab.jobs(1)[1])
    folder.rename(tmp_path / "away")
    assert examine(lab)[0] == "FAIL"
    shutil.copytree(tmp_path / "away", folder)
    assert 'id="damage"' not in lab.client.get("/experiments/1").text


@on_sqlite
def test_a_lost_export_is_made_again_when_it_is_asked_for(lab):
    policy = lab.jobs(1)[1]
    path = f"/jobs/{policy}/exports/onnx.zip"
    for _ in range(2):
        waiting = lab.client.get(API + path)
        assert (waiting.status_code, lab.work()) == (202, ["export"]), waiting.text
        assert lab.download(path)[f"onnx-{policy}/policy.onnx"] == b"graph"
        next(lab.home.glob("jobs/*/[0-9]/exported/policy.onnx")).unlink()


@on_sqlite
@pytest.mark.parametrize("found_by", ["download", "doctor"])
def test_a_file_that_the_disk_altered_unseen_is_found_by_reading_it(lab, found_by):
    policy = lab.jobs(1)[1]
    with lab.database.write() as session:
        row = session.scalar(select(JobManifest).where(JobManifest.job_id == policy))
        assert row.files[WEIGHTS]["sha256"] == hashlib.sha256(b"weights").hexdigest()
        row.files = row.files | {WEIGHTS: row.files[WEIGHTS] | {"sha256": "0" * 64}}
    assert examine(lab)[0] == "ok"
    if found_by == "doctor":
        assert examine(lab, thorough=True)[0] == "FAIL"
    else:
        with pytest.raises((PacactError, RuntimeError)):
            lab.client.get(f"{API}/jobs/{policy}/checkpoint.zip")
    assert f"{WEIGHTS} has changed" in lab.client.get(f"{API}/jobs/{policy}/checkpoint.zip").text


@on_sqlite
def test_a_poll_looks_at_no_manifests_files(lab, monkeypatch):
    monkeypatch.setattr("pacact_backend.jobs.manifests.load", None)
    assert lab.client.get("/experiments/1/live").status_code == 200
    assert lab.client.get(f"{API}/experiments/1").status_code == 200


def test_a_zip_is_sent_while_its_files_are_read(tmp_path):
    content = bytes(range(256)) * 20_000
    (tmp_path / "large").write_bytes(content)
    entries = [("large", Streamed(len(content), files.blocks_of(tmp_path / "large")))]
    entries += [("later", Streamed(5, files.blocks_of(tmp_path / "later"))), ("é/empty", b"")]
    blocks = zip_blocks(entries)
    sent = [next(blocks)]
    (tmp_path / "later").write_bytes(b"later")
    sent += blocks
    assert max(map(len, sent)) < 2**20 + 1000
    with zipfile.ZipFile(io.BytesIO(b"".join(sent))) as archive:
        unpacked = {name: archive.read(name) for name in archive.namelist()}
    assert unpacked == {"large": content, "later": b"later", "é/empty": b""}
