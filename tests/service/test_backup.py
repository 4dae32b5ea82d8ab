"""Backups and clean-ups while other things happen, and who a job is credited to."""

import io
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from pacact_backend.jobs import attempts, files, lifecycle, manifests
from pacact_backend.settings import Settings
from pacact_backend.upkeep import backup, cleaning, restoring, staging
from pacact_engine.core.errors import PacactError
from pacact_worker.job_process import _inherit
from tests.people import person
from tests.samples import DATA, PACACT
from tests.service.store_lab import API, STEPS, WEIGHTS, StoreLab, cut_off, on_both, on_sqlite
from tests.service.test_stored_homes import lab_in


@pytest.fixture
def lab(client, database):
    return StoreLab(client, database)


def restored(lab, tmp_path):
    """Back the lab up, and return what the backup said and the settings of its restored copy."""
    saved = backup.backup(lab.database, tmp_path / "lab.zip")
    copy = Settings(home=tmp_path / "copy")
    assert len(restoring.restore(copy, tmp_path / "lab.zip")) == len(saved.problems)
    return saved, copy


def once_before(monkeypatch, module, name, action):
    """Have `action` happen just before the next call of a function."""
    original = getattr(module, name)

    def interrupted(*arguments):
        monkeypatch.setattr(module, name, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(module, name, interrupted)


def zipped_dataset():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path in (DATA / "dataset_v3").rglob("*.*"):
            archive.write(path, path.relative_to(DATA))
    return packed.getvalue()


def upload(lab):
    return lab.client.post(f"{API}/imports", content=zipped_dataset()).json()["id"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@on_sqlite
def test_a_backup_saves_the_rest_and_names_what_it_could_not(lab, tmp_path):
    dataset, policy, test = lab.jobs(lab.submit())
    lab.work()
    shutil.rmtree(lab.home / "jobs" / dataset)
    (lab.folder(policy) / WEIGHTS).write_bytes(b"WEIGHTS")
    # As under docker compose, it goes down a pipe, and comes back through one.
    done = subprocess.run([PACACT, "backup", "-", "--home", lab.home], capture_output=True)
    assert done.returncode == 1
    assert (
        b"dataset/meta/info.json is missing" in done.stderr
        and f"{WEIGHTS} has changed".encode() in done.stderr
    )
    copy = Settings(home=tmp_path / "copy")
    subprocess.run([PACACT, "restore", "-", "--home", copy.home], input=done.stdout, check=True)
    assert contents(copy.home / "jobs" / test) == contents(lab.home / "jobs" / test)
    with lab_in(copy) as again:
        assert {item["job"] for item in again.show(1)["damage"]} == {dataset, policy}


@on_sqlite
def test_a_backup_that_was_interrupted_on_its_way_down_a_pipe_is_refused(lab, tmp_path, monkeypatch):
    lab.submit()
    lab.work()
    monkeypatch.setattr(backup, "_pack_file", None)
    with pytest.raises(TypeError):
        backup.write_backup(lab.database, sent := io.BytesIO(), tmp_path)
    with pytest.raises(PacactError, match="not a whole pacact backup"):
        restoring.restore(Settings(home=tmp_path / "copy"), sent)


@on_both
@pytest.mark.parametrize("moment", [pytest.param("stage_attempt", marks=pytest.mark.slow), "_copy_rest"])
def test_a_job_that_starts_a_new_attempt_during_a_backup_is_saved(lab, tmp_path, monkeypatch, moment):
    lab.submit()
    claim = lab.claim()
    first = lab.folder(claim.job_id)
    (first / "scratch").mkdir(parents=True)
    for name in ("resume.safetensors", "scratch/part"):
        (first / name).write_text(name)
    saved = contents(first)

    def start_again():
        with lab.database.write() as session:
            lifecycle.finish(session, lifecycle.held(session, claim), lifecycle.Outcome("stopped"))
        _inherit(lab.folder(lab.claim().job_id))
        assert not first.exists()

    once_before(monkeypatch, staging, moment, start_again)
    _, copy = restored(lab, tmp_path)
    assert files.attempts_on_disk(lab.home, claim.job_id) == [2]
    assert contents(files.attempt_folder(copy.home, claim.job_id, 1)) == saved


@on_sqlite
def test_a_queued_import_is_packed(lab, tmp_path):
    job_id = upload(lab)
    _, copy = restored(lab, tmp_path)
    assert contents(files.upload_folder(copy.home, job_id)) == contents(DATA / "dataset_v3")
    with lab_in(copy) as again:
        assert again.work() == ["dataset"]


@on_both
def test_an_import_that_ends_during_a_backup_is_packed_as_finished(lab, tmp_path, monkeypatch):
    job_id = upload(lab)

    def end():
        lab.work()
        shutil.rmtree(files.upload_folder(lab.home, job_id))

    once_before(monkeypatch, staging, "stage_upload", end)
    saved, copy = restored(lab, tmp_path)
    with lab_in(copy) as again:
        assert (saved.problems, again.client.get(f"{API}/imports/{job_id}").json()["state"]) == (
            [],
            "succeeded",
        )
        assert contents(again.folder(job_id)) == contents(lab.folder(job_id))


@on_sqlite
def test_a_damaged_import_is_named_and_is_mended_by_uploading_it_again(lab):
    job_id = upload(lab)
    lab.work()
    cut_off(lab.folder(job_id) / "dataset/videos/0.mp4")
    for path in ("/imports", f"/datasets/{job_id}", f"{API}/jobs/{job_id}/dataset.zip"):
        assert "0.mp4 has 3 bytes instead of 6. Upload it again" in lab.client.get(path).text, path
    assert (upload(lab), lab.work()) == (job_id, ["dataset"])
    assert lab.download(f"/jobs/{job_id}/dataset.zip")[f"dataset-{job_id}/videos/0.mp4"] == b"frames"


@on_sqlite
def test_clean_leaves_a_backup_alone(lab, tmp_path, monkeypatch):
    lab.submit()
    lab.work()

    def delete_and_clean():
        lab.delete(1)
        with pytest.raises(PacactError, match="backup or another clean-up is under way"):
            cleaning.clean(lab.database)

    once_before(monkeypatch, backup, "_pack_finished", delete_and_clean)
    assert restored(lab, tmp_path)[0] == backup.Saved(1, [])
    assert len(cleaning.clean(lab.database)) == 3


@on_both
def test_the_id_of_something_deleted_is_not_used_again_after_a_restore(lab, tmp_path, postgres_server):
    def comment(lab):
        return lab.client.post(f"{API}/experiments/1/comments", json={"body": "hello"}).json()["id"]

    for _ in range(2):
        lab.client.post(f"{API}/experiments/{lab.submit()}/cancel")
    lab.delete(2)
    assert lab.client.delete(f"{API}/comments/{comment(lab)}").is_success
    backup.backup(lab.database, tmp_path / "lab.zip")
    url, admin = postgres_server
    name = f"ids_from_{lab.database.engine.dialect.name}"
    admin.execute(f"CREATE DATABASE {name}")
    for copy in (Settings(home=tmp_path / "a"), Settings(home=tmp_path / "b", database_url=f"{url}/{name}")):
        restoring.restore(copy, tmp_path / "lab.zip")
        with lab_in(copy) as again:
            assert (again.submit(), comment(again)) == (3, 2)


@on_both
@pytest.mark.parametrize("renames", [pytest.param(0, marks=pytest.mark.slow), 2])
def test_an_interrupted_clean_leaves_no_job_without_its_files(lab, monkeypatch, renames):
    lab.submit()
    lab.work()
    lab.delete(1)
    allowed = [Path.rename] * renames

    def rename(path, target):
        if not allowed:
            raise KeyboardInterrupt
        return allowed.pop()(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename)
        cleaning.clean(lab.database)
    assert manifests.all_ids(lab.database) == []
    again = lab.submit()
    assert lab.work() == ["collect", "pretrain", "evaluate"]
    assert lab.client.get(f"/experiments/{again}").status_code == 200
    cleaning.clean(lab.database)
    assert ([path.name for path in lab.home.glob("jobs/*/*")], list(lab.home.glob(".trash*"))) == (
        ["1"] * 3,
        [],
    )


@on_sqlite
def test_a_worker_that_has_lost_its_claim_moves_nothing(lab):
    lab.submit()
    stale = lab.claim()
    with lab.database.write() as session:
        lifecycle.finish(session, lifecycle.held(session, stale), lifecycle.Outcome("stopped"))
    lab.work()
    attempts.prepare(lab.database, stale)
    assert manifests.check(lab.database, [stale.job_id]) == {}


@on_sqlite
def test_a_checkpoint_that_is_kept_keeps_its_tests(lab):
    _, policy, test = lab.jobs(lab.submit())
    lab.work()
    lab.submit(methods=[{"method": "act", "checkpoint": policy}], evaluation={"episodes": 11})
    card = lab.download(f"/jobs/{policy}/checkpoint.zip")
    lab.delete(1)
    assert cleaning.clean(lab.database) == []
    assert (lab.folder(test) / STEPS).exists() and lab.download(f"/jobs/{policy}/checkpoint.zip") == card


@on_both
def test_a_job_is_credited_for_good_to_the_experiment_that_it_ran_for(lab):
    def credits(experiment):
        (lineage,) = lab.client.get(f"{API}/experiments/{experiment}/lineage").json()
        return [(link["run_by"], link["experiment"]) for link in lineage["jobs"]]

    first = lab.submit()
    lab.finish(lab.claim())
    second = lab.submit(person(lab.database, "second"))
    lab.client.post(f"{API}/experiments/{first}/cancel")
    lab.work()
    third = lab.submit(person(lab.database, "third"))
    expected = [("owner", first), ("second", second), ("second", second)]
    assert credits(third) == expected
    lab.delete(first)
    lab.delete(second)
    assert credits(third) == expected
    page = lab.client.get(f"/experiments/{third}/lineage").text
    assert f"experiment #{second}, deleted" in page and f'href="/experiments/{second}"' not in page
