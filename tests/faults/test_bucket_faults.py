"""Faults of the bucket and of rented machines. Each ends with the curves and weights of an unbroken run."""

import io
import signal
import zipfile
from contextlib import ExitStack

import pytest

from tests.buckets import BUCKET
from tests.faults.bucket_lab import BucketLab
from tests.faults.lab import LEASE_S, SPEC
from tests.servers import wait_for
from tests.service.test_backup import zipped_dataset

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("bucket faults")]
LONG = SPEC | {"pretrain": {"updates": 300, "validations": 2}}
WAITS = "The job waits until its files can be uploaded"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with ExitStack() as stack:
        yield BucketLab(stack, tmp_path_factory.mktemp("lab"))


def once_made(lab, path):
    """Ask for something that a worker makes on demand."""
    answer = wait_for(lambda: (got := lab.api.get(path)).status_code != 202 and got, path, every_s=0.5)
    assert answer.status_code == 200, answer.text
    return answer


def waiting_reasons(lab):
    return " ".join(job["reason"] for job in lab.api.get("/queue").json()["waiting"])


def test_a_job_goes_from_a_machine_that_is_given_back_to_one_that_is_lost_to_a_third(lab):
    experiment = lab.start(LONG)
    lab.uploaded_state(experiment)
    lab.replace_machine(signal.SIGTERM)
    lab.uploaded_state(experiment, attempt=2)
    lab.replace_machine(signal.SIGKILL)
    log = lab.check(experiment, attempts=[3], spec=LONG)
    assert log.count("Resuming") >= 1 and "Saved and stopped" in log
    assert not list(lab.home.glob("jobs")) and not list(lab.workers_home.glob("jobs"))
    # Its cache may hold nothing, and no job is using it.
    wait_for(lambda: not list(lab.workers_home.glob("store-cache/jobs/*/*")), "an empty cache", 10)


def test_an_unfinished_job_shows_its_curves_validations_and_checkpoint(lab):
    experiment = lab.submit(SPEC | {"pretrain": {"updates": 10_000, "validations": 100}})
    job_id = lab.uploaded_state(experiment)
    replay = f"/experiments/{experiment}/replay?protocol=validation"
    track = wait_for(lambda: lab.api.get(replay).json().get("tracks"), "a validation", every_s=0.5)[0]
    assert lab.api.get(f"/jobs/{job_id}/metrics").json()
    wait_for(lambda: "Attempt 1 started" in lab.api.get(f"/jobs/{job_id}/log").text, "the log")
    assert lab.job(experiment)["state"] == "running"
    lab.api.post(f"/experiments/{experiment}/cancel")
    episode = track["episodes"]["episode"][0]
    movie = once_made(lab, f"/jobs/{job_id}/recordings/{track['recording']}/{episode}/replay.mp4")
    assert movie.content[4:8] == b"ftyp"
    assert lab.job(experiment)["has_checkpoint"]
    assert zipfile.is_zipfile(io.BytesIO(once_made(lab, f"/jobs/{job_id}/checkpoint.zip").content))


def test_an_import_its_preview_and_an_export(lab):
    job_id = lab.api.post("/imports", content=zipped_dataset()).json()["id"]
    wait_for(lambda: lab.api.get(f"/imports/{job_id}").json()["state"] == "succeeded", "the import")
    assert once_made(lab, f"/datasets/{job_id}/episodes/0/video.mp4").content[4:8] == b"ftyp"
    assert lab.bucket.listing("uploads") == {}
    experiment = lab.submit(LONG)
    lab.ended(experiment)
    exported = once_made(lab, f"/jobs/{lab.job(experiment)['id']}/exports/onnx.zip")
    with zipfile.ZipFile(io.BytesIO(exported.content)) as archive:
        assert any(name.endswith(".onnx") for name in archive.namelist())


def test_the_store_is_down_for_longer_than_a_lease(lab):
    experiment = lab.start(LONG)
    job_id = lab.uploaded_state(experiment)
    lab.s3.stop()
    try:
        wait_for(lambda: WAITS in lab.workers_log(), "the training's end")
        assert "The job carries on" in lab.workers_log()
        wait_for(lambda: "connection refused" in waiting_reasons(lab), "the Queue page to say why", 30)
        page = lab.api.get(f"{lab.url}/experiments/1")
        assert (page.status_code, 'id="damage"' in page.text) == (200, False)
        assert lab.api.get(f"/jobs/{job_id}/metrics").json()
        refused = lab.api.get("/experiments/1/archive.zip")
        assert (refused.status_code, "The store s3://" in refused.text) == (503, True)
        with pytest.raises(TimeoutError):
            wait_for(
                lambda: lab.job(experiment)["state"] != "running", "the lease's end", LEASE_S + 1, every_s=1
            )
    finally:
        lab.s3.start()
    lab.check(experiment, attempts=[1], spec=LONG)


def test_the_store_is_so_slow_that_an_upload_outlasts_a_lease(lab):
    experiment = lab.start(LONG)
    lab.uploaded_state(experiment)
    lab.link.delay_s = 3
    try:
        wait_for(lambda: lab.job(experiment)["state"] != "running", "the training's end", every_s=1)
    finally:
        lab.link.delay_s = 0
    lab.check(experiment, attempts=[1], spec=LONG)


def test_the_store_is_full(lab):
    experiment = lab.start(LONG)
    lab.uploaded_state(experiment)
    # This is what SeaweedFS does to a bucket that is past its quota.
    configure = f"fs.configure -locationPrefix=/buckets/{BUCKET}/ -apply"
    lab.s3.shell(f"{configure} -readOnly")
    try:
        wait_for(lambda: WAITS in lab.workers_log(), "the training's end")
        wait_for(lambda: "could not keep a file" in waiting_reasons(lab), "the Queue page to say why", 30)
        assert lab.api.get("/experiments/1/archive.zip").status_code == 200
    finally:
        lab.s3.shell(f"{configure} -delete")
    lab.check(experiment, attempts=[1], spec=LONG)


def test_an_upload_is_cut_off_and_its_machine_is_lost(lab):
    experiment = lab.start(LONG)
    job_id = lab.uploaded_state(experiment)
    lab.link.cut = b".safetensors"
    wait_for(lambda: WAITS in lab.workers_log(), "the training's end")
    assert lab.link.cuts and "manifest.json" not in lab.bucket.listing(f"jobs/{job_id}/1")
    lab.replace_machine(signal.SIGKILL)
    assert lab.check(experiment, attempts=[2], spec=LONG).count("Resuming") == 1
