"""What leaves the server: a checkpoint's card, and an archive that is uploaded again."""

import io
import shutil
import zipfile

import pytest

from pacact_backend.settings import Settings
from pacact_backend.upkeep.cleaning import clean
from tests.samples import DATA

API = "/api/v1"


@pytest.fixture
def settings(tmp_path):
    return Settings(home=shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "home"))


def card_of(client, job_id):
    with zipfile.ZipFile(io.BytesIO(client.get(f"{API}/jobs/{job_id}/checkpoint.zip").content)) as archive:
        return archive.read(f"checkpoint-{job_id}/README.md").decode()


def test_a_card_keeps_its_tests_when_their_experiment_is_deleted_and_cleaned(client, database):
    job_id = client.get(f"{API}/experiments/1/summary").json()["results"][0]["checkpoint"].split("/")[1]
    before = card_of(client, job_id)
    scene = client.get(f"{API}/experiments/1/spec").json()["scene"]
    retest = {"task": "contour", "scene": scene, "methods": [{"method": "act", "checkpoint": job_id}]}
    assert client.post(f"{API}/experiments", json=retest).status_code == 201
    client.delete(f"{API}/reports/1").raise_for_status()
    client.patch(f"{API}/experiments/1", json={"archived": True}).raise_for_status()
    client.delete(f"{API}/experiments/1").raise_for_status()
    assert clean(database)
    assert "Wilson" in before
    assert card_of(client, job_id) == before


def test_the_archive_of_an_experiment_of_the_first_release_can_be_uploaded(client):
    sent = client.post(f"{API}/imports", content=client.get(f"{API}/experiments/1/archive.zip").content)
    assert sent.status_code == 201, sent.text
    original, uploaded = (
        [
            {key: value for key, value in row.items() if not str(value).startswith("jobs/")}
            for row in client.get(f"{API}/experiments/{number}/summary").json()["results"]
        ]
        for number in (1, sent.json()["id"])
    )
    assert uploaded == original
