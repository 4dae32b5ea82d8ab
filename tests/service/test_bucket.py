"""An installation whose files are in a real S3 server, and whose machines share no disk."""

import io
import os
import shutil
import threading
import zipfile
from contextlib import closing, contextmanager

import pytest
from fastapi.testclient import TestClient

from pacact_backend.app import create_app
from pacact_backend.auth import service as auth
from pacact_backend.db.locks import upkeep_lock
from pacact_backend.db.migrate import open_database, open_existing
from pacact_backend.jobs import manifests, metrics, workers
from pacact_backend.settings import Settings
from pacact_backend.store.bucket import PART_BYTES, Bucket
from pacact_backend.store.errors import StoreError
from pacact_backend.upkeep import backup, cleaning, doctor, moving, restoring
from pacact_engine.core.errors import PacactError
from pacact_worker.supervisor import Supervisor
from tests.buckets import new_store_url
from tests.samples import DATA, pacact
from tests.service.bucket_lab import BucketLab
from tests.service.store_lab import API, STEPS, WEIGHTS, StoreLab
from tests.service.test_backup import contents, upload, zipped_dataset

pytestmark = pytest.mark.xdist_group("bucket")
slow = pytest.mark.slow


@contextmanager
def opened(settings):
    with closing(open_database(settings)) as database:
        client = TestClient(create_app(settings, database), base_url="http://localhost")
        with database.write() as session:
            client.headers["Authorization"] = f"Bearer {auth.issue(session, auth.OWNER_ID, auth.Kind.TOKEN)}"
        yield (BucketLab if settings.store_url else StoreLab)(client, database)


@pytest.fixture
def lab(link, store_url, tmp_path):
    with opened(Settings(home=tmp_path / "home", store_url=store_url)) as lab:
        yield lab


def answers(lab, policy):
    """Return what a user can get of the first experiment."""
    shown = {
        path: lab.client.get(f"{API}{path}")
        for path in ("/experiments/1/summary", "/experiments/1/replay", f"/jobs/{policy}/log")
    }
    assert [response.status_code for response in shown.values()] == [200] * 3
    archives = [
        lab.download(path) for path in ("/experiments/1/archive.zip", f"/jobs/{policy}/checkpoint.zip")
    ]
    # A manifest holds the files' versions, which are the store's own.
    files = {name: data for one in archives for name, data in one.items() if "manifest" not in name}
    offers = [(job["has_dataset"], job["has_checkpoint"]) for job in lab.show(1)["jobs"]]
    return {path: response.text for path, response in shown.items()} | files | {"offers": offers}


def stop_after(*files):
    def work(context):
        for name, content in files:
            (context.folder / name).parent.mkdir(exist_ok=True)
            (context.folder / name).write_bytes(content)
        raise InterruptedError

    return work


def test_jobs_move_between_machines_and_pages_read_them_from_the_bucket(lab, link, tmp_path):
    dataset, policy, test = lab.jobs(lab.submit())
    lab.finish(lab.claim())
    lab.attempt(lab.claim(), stop_after(("resume.safetensors", b"state"), ("scratch/part", b"part")))

    def resume(context):
        found = {str(name): content for name, content in contents(context.folder).items()}
        assert found == {"resume.safetensors": b"state", "scratch/part": b"part"}
        assert (context.input / "dataset/videos/0.mp4").read_bytes() == b"frames"
        shutil.rmtree(context.folder)
        return lab.write_output(claim, context.folder, b"weights")

    lab.attempt(claim := lab.claim(), resume)
    link.requests.clear()
    assert lab.work() == ["evaluate"]
    assert not [request for request in link.requests if dataset in request], "A test needs no dataset."
    assert {name.partition("/")[0] for name in lab.objects(f"jobs/{policy}")} == {
        "2",
        "log-1.txt",
        "log-2.txt",
    }
    assert not {"resume.safetensors", "scratch/part"} & set(lab.objects(f"jobs/{policy}/2"))

    link.requests.clear()
    assert manifests.check(lab.database, [dataset, policy, test]) == {}
    assert ["list-type" in request for request in link.requests] == [True] * 3, "A check downloads nothing."
    assert 'id="results"' in lab.client.get("/experiments/1").text
    expected = answers(lab, policy)
    assert expected[f"/jobs/{policy}/log"] == "attempt 1 stopped\nattempt 2 succeeded\n"
    assert expected[f"checkpoint-{policy}/model.safetensors"] == b"weights"
    assert expected["offers"] == [(True, False), (False, True), (False, False)]
    assert not (lab.home / "jobs").exists()

    assert backup.backup(lab.database, tmp_path / "lab.zip") == backup.Saved(1, [])
    copy = Settings(home=tmp_path / "copy")
    assert restoring.restore(copy, tmp_path / "lab.zip") == []
    with opened(copy) as again:
        assert answers(again, policy) == expected

    assert cleaning.clean(lab.database) == []
    size_bytes = sum(map(len, lab.objects().values()))
    lab.delete(1)
    listed = cleaning.list_leftovers(lab.database)
    assert (len(listed), sum(leftover.size_bytes for leftover in listed)) == (3, size_bytes)
    assert (cleaning.clean(lab.database), lab.objects()) == (listed, {})


@slow
def test_while_the_store_is_away_a_page_says_so_and_a_job_loses_no_retry(lab, link):
    _, policy, _ = lab.jobs(lab.submit())
    lab.work()
    lab.submit(seeds=[7])
    with lab.database.write() as session:
        metrics.append(session, policy, [{"step": 1, "values": {"loss": 0.5}}])
    shutil.rmtree(lab.store.root, ignore_errors=True)
    link.is_down = True
    page = lab.client.get("/experiments/1")
    assert (page.status_code, "The results cannot be shown just now" in page.text) == (200, True)
    assert lab.client.get(f"{API}/experiments/1/archive.zip").status_code == 503
    assert any("tfevents" in name for name in lab.download("/experiments/1/tensorboard.zip"))
    with lab.machine() as database:
        outcome = Supervisor(database.settings, database, lab.claim(), threading.Event()).run()
    assert (outcome.kind, "The store s3://" in outcome.error) == ("stopped", True)
    link.is_down = False
    assert (lab.work(), lab.show(1)["damage"]) == (["pretrain", "evaluate"], [])
    assert "cannot be shown" not in lab.client.get("/experiments/1").text


def test_damage_in_the_bucket_is_found_and_mended(lab):
    _, policy, test = lab.jobs(lab.submit())
    lab.work()
    lab.store.bucket.write(f"jobs/{policy}/1/{WEIGHTS}", b"WEIGHTS")
    lab.store.bucket.delete([f"jobs/{test}/1/{STEPS}"])
    assert (
        f"{STEPS} is missing" in lab.client.get(f"{API}/experiments/1/replay?protocol=force").json()["detail"]
    )
    assert f"{WEIGHTS} has changed" in lab.client.get("/experiments/1").text
    assert doctor.examine(lab.database.settings, doctor.stored_results)[0] == "FAIL"
    lab.resume(1)
    assert lab.work() == ["pretrain", "evaluate"]
    assert (
        lab.download(f"/jobs/{policy}/checkpoint.zip")[f"checkpoint-{policy}/model.safetensors"] == b"weights"
    )
    assert [leftover.reason for leftover in cleaning.clean(lab.database)] == [
        "an attempt that was replaced"
    ] * 2
    assert manifests.check(lab.database, [policy, test], thorough=True) == {}


@slow
def test_a_worker_refuses_an_input_whose_hash_is_wrong(lab, monkeypatch):
    dataset, _, _ = lab.jobs(lab.submit())
    lab.finish(lab.claim())
    lab.store.bucket.write(f"jobs/{dataset}/1/dataset/videos/0.mp4", b"FRAMES")
    # As when a disk of the store alters a file, and its listing stays the same.
    monkeypatch.setattr("pacact_backend.jobs.attempts.prepare", lambda *_: None)
    assert "0.mp4 has changed since it was made. Resume experiment #1" in lab.finish(lab.claim()).error
    lab.resume(1)
    assert lab.work() == ["collect", "pretrain", "evaluate"]


@slow
def test_a_saved_state_whose_hash_is_wrong_is_not_resumed_from(lab):
    dataset, _, _ = lab.jobs(lab.submit())
    lab.attempt(lab.claim(), stop_after(("resume.safetensors", b"state")))
    key = f"jobs/{dataset}/1/resume.safetensors"
    raw = lab.store.bucket._client
    raw.put(key, b"STATE", attributes=raw.get(key).attributes)
    inherited = []
    lab.attempt(
        lab.claim(), lambda context: inherited.extend(context.folder.iterdir()) or stop_after()(context)
    )
    assert (inherited, lab.log) == (
        [],
        ["The work of attempt 1 is skipped: resume.safetensors has changed since it was made"],
    )


@slow
def test_a_job_that_is_made_again_under_its_id_is_not_read_from_the_cache(lab):
    for weights in (b"first", b"again"):
        _, policy, _ = lab.jobs(experiment := lab.submit())
        lab.work(weights)
        assert lab.store.fetch(lab.store.folder(policy, 1) / WEIGHTS).read_bytes() == weights
        lab.delete(experiment)
        cleaning.clean(lab.database)


@slow
def test_an_import_and_an_uploaded_run_go_through_the_bucket(lab, link, tmp_path):
    job_id = upload(lab)
    sent = {str(name): content for name, content in contents(DATA / "dataset_v3").items()}
    assert lab.objects(f"uploads/{job_id}") == sent
    backup.backup(lab.database, tmp_path / "lab.zip")
    copy = Settings(home=tmp_path / "copy", store_url=new_store_url())
    restoring.restore(copy, tmp_path / "lab.zip")
    with opened(copy) as again:

        def read_upload(context):
            assert contents(context.input) == contents(DATA / "dataset_v3")
            return again.write_output(claim, context.folder, b"")

        claim = again.claim()
        assert again.attempt(claim, read_upload).kind == "succeeded"
    lab.client.post(f"{API}/imports/{job_id}/cancel")
    assert lab.objects("uploads") == {}

    shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "old")
    with opened(Settings(home=tmp_path / "old")) as old:
        archive = old.client.get(f"{API}/experiments/1/archive.zip").content
    uploaded = lab.client.post(f"{API}/imports", content=archive).json()["id"]
    shutil.rmtree(lab.store.root)
    link.requests.clear()
    assert manifests.check(lab.database, lab.jobs(uploaded)) == {}
    assert all("list-type" in request for request in link.requests)
    with zipfile.ZipFile(io.BytesIO(archive)) as original:
        tables = sorted(original.read(name) for name in original.namelist() if name.endswith(".parquet"))
    back = lab.download(f"/experiments/{uploaded}/archive.zip")
    assert sorted(content for name, content in back.items() if name.endswith(".parquet")) == tables != []


def test_an_installation_moves_to_a_bucket_and_back(store_url, tmp_path, monkeypatch):
    at_home = Settings(home=tmp_path / "home")
    in_bucket = Settings(home=tmp_path / "home", store_url=store_url)
    with opened(at_home) as lab:
        _, policy, _ = lab.jobs(lab.submit())
        lab.work()
        (lab.home / "jobs" / policy / "log.txt").write_text("a log\n")
        expected = answers(lab, policy)
        waiting = upload(lab)
        with (
            monkeypatch.context() as patch,
            pytest.raises(PacactError, match=r"did not arrive whole.*Nothing has moved"),
        ):
            patch.setattr("pacact_backend.store.s3.BucketStore.write", lambda *_: None)
            moving.move(lab.database, store_url)
        assert moving.move(lab.database, store_url).jobs == 4
        # A server that was left running takes no more files.
        assert (
            f"keeps its files in {store_url}"
            in lab.client.post(f"{API}/imports", content=zipped_dataset()).text
        )
    for name in ("jobs", "uploads"):
        shutil.rmtree(at_home.home / name)
    with pytest.raises(PacactError, match=f"keeps its files in {store_url}"):
        open_database(at_home)
    with opened(in_bucket) as lab:
        assert answers(lab, policy) == expected
        assert moving.move(lab.database, None).damaged == []
    with opened(at_home) as lab:
        assert answers(lab, policy) == expected
        assert contents(lab.home / "uploads" / waiting) == contents(DATA / "dataset_v3")
        with lab.database.write() as session:
            workers.announce(session, "1@box", "CPU", 60, 10**9, [])
        with pytest.raises(PacactError, match="still running: 1@box"):
            moving.move(lab.database, store_url)


@slow
def test_the_commands_move_a_home_of_the_first_release_and_check_it(store_url, tmp_path):
    home = shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "home")
    paths = ("/experiments/1/summary", "/experiments/1/replay", "/experiments/1/verdict")
    with opened(Settings(home=shutil.copytree(home, tmp_path / "unmoved"))) as lab:
        expected = [lab.client.get(API + path).json() for path in paths]
        dataset = lab.jobs(1)[0]
        described = lab.client.get(f"{API}/datasets/{dataset}").json()
    assert f"Set PACACT_STORE_URL={store_url}" in pacact("store", "move", store_url, "--home", home).stdout
    shutil.rmtree(home / "jobs")
    settings = Settings(home=home, store_url=store_url)
    with opened(settings) as lab:
        assert [lab.client.get(API + path).json() for path in paths] == expected
        assert lab.client.get(f"{API}/datasets/{dataset}").json() == described
        assert not list(lab.store.root.rglob("*.mp4")), "A dataset's page needs none of its videos."
    checks = doctor.all_checks(thorough=True, has_bucket=True)
    assert [doctor.examine(settings, checks[name])[0] for name in ("database", "store", "results")] == [
        "ok"
    ] * 3
    environment = os.environ | {"PACACT_STORE_URL": store_url}
    assert "Removed 0 folders" in pacact("clean", "--home", home, env=environment).stdout
    assert "Unset PACACT_STORE_URL" in pacact("store", "move", "home", "--home", home, env=environment).stdout
    assert "copied 0.0 MB" in pacact("store", "move", store_url, "--home", home).stdout


def test_a_bucket_and_a_database_that_do_not_belong_together_are_refused(
    lab, store_url, tmp_path, monkeypatch
):
    with pytest.raises(PacactError, match="belongs to another database"):
        open_database(Settings(home=tmp_path / "other", store_url=store_url))
    with pytest.raises(PacactError, match="holds no pacact installation"):
        open_existing(Settings(home=lab.home, store_url=new_store_url()))
    settings = lab.database.settings
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
        verdict, finding = doctor.examine(settings, doctor.bucket)
    assert (verdict, "SignatureDoesNotMatch" in finding, "a-wrong-secret" in finding) == ("FAIL", True, False)

    # As behind a wrong endpoint, where every file would seem to be missing.
    lab.submit()
    lab.work()
    lab.store.bucket.delete(["installation-id", *(f"jobs/{name}" for name in lab.objects())])
    assert "has no installation-id" in doctor.examine(settings, doctor.stored_results)[1]
    assert lab.show(1)["damage"] == []


@slow
def test_machines_that_share_no_disk_keep_a_clean_up_from_a_backup(store_url, postgres_url, tmp_path):
    with (
        opened(Settings(home=tmp_path / "home", store_url=store_url, database_url=postgres_url)) as lab,
        lab.machine() as elsewhere,
    ):
        with upkeep_lock(lab.database, wait=True), pytest.raises(PacactError, match="under way"):
            cleaning.clean(elsewhere)
        assert cleaning.clean(elsewhere) == []


def test_a_large_file_goes_in_parts_and_appears_only_when_it_is_whole(link, store_url, tmp_path):
    bucket = Bucket(store_url, timeout_s=1)
    content = os.urandom(2 * PART_BYTES + 1)
    (tmp_path / "large").write_bytes(content)
    key = "odd/100% é+#?.bin"
    bucket.write(key, b"earlier")
    with (tmp_path / "large").open("rb") as file:
        link.cut = b"partNumber=2"
        with pytest.raises(StoreError, match="could not keep a file"):
            bucket.upload(file, key)
        assert b"".join(bucket.blocks(key)) == b"earlier"
        link.cut = None
        record = bucket.upload(file, key)
    assert {name: stat[:2] for name, stat in bucket.listing("odd").items()} == {
        "100% é+#?.bin": (len(content), record.changed_ns)
    }
    bucket.download(key, tmp_path / "back", "", lambda: None)
    assert (tmp_path / "back").read_bytes() == content
    assert bucket._client.get(key).attributes["sha256"] == record.sha256
