"""Trials and curated datasets where the store is an S3 bucket, and no machine shares a disk with another."""

from dataclasses import replace
from functools import partial

import pytest

from pacact_backend.settings import Settings
from pacact_backend.upkeep.cleaning import clean
from pacact_engine.core.features import ACTION
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.runner import run_job
from tests.lerobot_files import zipped
from tests.service.store_lab import API
from tests.service.test_bucket import opened
from tests.service.test_trials import LOG
from tests.teleoperated import CAMERA, episodes, written

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("bucket")]


@pytest.fixture
def lab(store_url, tmp_path):
    with opened(Settings(home=tmp_path / "home", store_url=store_url)) as lab:
        yield lab


def run_queued(lab):
    def work(job, context):
        # A job sweeps its frame cache, so that must be a folder of its own.
        return run_job(job, replace(context, cache=lab.home.with_name("frame-cache")))

    while claim := lab.claim():
        outcome = lab.attempt(claim, partial(work, StageJob.model_validate(claim.description)))
        assert outcome.kind == "succeeded", outcome.error


def test_a_trials_files_lie_in_the_bucket_until_it_is_deleted_and_cleaned(lab):
    lab.submit()
    lab.work()
    trials = f"{API}/jobs/{lab.jobs(1)[1]}/trials"
    lab.client.post(trials, data={"outcome": "success"}, files={"force": ("log.csv", LOG)})
    clean(lab.database)
    assert LOG in lab.objects().values()
    assert lab.client.get(f"{API}/trials/1/force.csv").content == LOG
    lab.client.delete(f"{API}/trials/1")
    clean(lab.database)
    assert LOG not in lab.objects().values()


def test_a_dataset_is_flagged_curated_and_trained_on(lab, tmp_path):
    client, demos = lab.client, episodes(3, camera=True)
    demos[1][CAMERA][:] = 0
    written(tmp_path / "demos", demos)
    first = client.post(f"{API}/imports", content=zipped(tmp_path / "demos")).json()["id"]
    run_queued(lab)
    assert [flag["episode"] for flag in client.get(f"{API}/datasets/{first}/flags").json()["flags"]] == [1]
    wanted = {"name": "curated", "sources": [{"id": first, "leave_out": [1]}]}
    made = client.post(f"{API}/datasets", json=wanted).json()["id"]
    run_queued(lab)
    assert client.get(f"{API}/datasets/{made}").json()["lengths"] == [len(demos[i][ACTION]) for i in (0, 2)]
    spec = {"task": "offline", "dataset": made, "scene": {"image_size_px": 16}}
    client.post(f"{API}/experiments", json=spec | {"pretrain": {"updates": 2, "validations": 1}})
    run_queued(lab)
    assert len(client.get(f"{API}/experiments/1/figures/predicted-actions.json").json()["panels"]) == 5
