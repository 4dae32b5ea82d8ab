import io
import zipfile

import numpy as np
import pytest
from fastapi.testclient import TestClient
from pypdf import PdfReader

from pacact_backend.app import create_app
from pacact_backend.db.migrate import open_database
from pacact_backend.settings import Settings
from pacact_backend.upkeep.backup import backup
from pacact_backend.upkeep.cleaning import clean
from pacact_backend.upkeep.restoring import restore
from pacact_engine.data import video
from tests.lerobot_files import zipped
from tests.people import person
from tests.samples import DATA
from tests.service.store_lab import API, WEIGHTS, StoreLab, cut_off, on_both, on_sqlite

LOG = b"time_ms,fx,fy,fz\n0,0,0,0\n50,0,48,64\n99,3,4,0\n150,0,0,1\n"
LISTING = "trial,outcome,duration_s,notes\n1,success,0.2,=1+1 <b>\n2,success with help,9,\n3,safety stop,,\n"


class Lab(StoreLab):
    def __init__(self, client, database):
        super().__init__(client, database)
        self.submit()
        self.work()
        self.collect, self.job, self.test = self.jobs(1)
        self.trials = f"{API}/jobs/{self.job}/trials"

    def add_folder(self, files, name="monday"):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for path, text in files.items():
                archive.writestr(f"{name}/{path}", text)
        return self.client.post(f"{self.trials}/folder", params={"name": name}, content=content.getvalue())

    def table(self, name="trials"):
        table = self.client.get(f"{API}/experiments/1/tables/{name}.json").json()
        return [dict(zip(table["columns"], row, strict=True)) for row in table["texts"]]


@pytest.fixture
def lab(client, database):
    return Lab(client, database)


@pytest.fixture
def movie(tmp_path):
    video.encode(
        path := tmp_path / "clip.mp4", np.zeros((3, 16, 16, 3), np.uint8), (16, 16), 10, lossless=False
    )
    return path.read_bytes()


@on_sqlite
def test_a_folder_appears_in_the_pages_tables_histograms_and_reports(lab):
    client = lab.client
    assert "Real trials</h2>" not in client.get("/experiments/1").text
    before = client.get(f"{API}/experiments/1/summary").json()["results"]
    assert lab.add_folder({"trials.csv": LISTING, "force_1.csv": LOG}).json()["added"] == 3

    real, simulated = lab.table()
    assert (real["Where"], real["Unaided success (%)"][:4], real["Total completion (%)"][:4]) == (
        "Real",
        "33.3",
        "66.7",
    )
    assert (simulated["Where"], simulated["n"]) == ("Simulated", "10")
    summary = client.get(f"{API}/experiments/1/summary").json()
    assert summary["results"] == before
    assert (summary["real"][0]["max_peak_force_n"], summary["real"][0]["mean_contact_force_n"]) == (80, 3)
    panels = client.get(f"{API}/experiments/1/figures/force-histogram.json").json()["panels"]
    assert [(series["label"], sum(series["y"])) for series in panels[1]["series"][1:]] == [("act (real)", 2)]
    for page in ("/experiments/1", "/compare?experiments=1"):
        assert "Differences of real trials" in client.get(page).text
    assert "=1+1 &lt;b&gt;" in client.get(f"/trials/{lab.job}").text
    assert "1 unaided and 2 completed, of 3" in client.get("/trials").text
    assert ",'=1+1 <b>," in client.get(f"{lab.trials}.csv").text

    blocks = [
        {"kind": "table", "name": name, "experiments": [1]} for name in ("trials", "trial-forces", "unpaired")
    ]
    client.post(f"{API}/reports", json={"title": "On the robot", "blocks": blocks})
    pdf = PdfReader(io.BytesIO(client.get(f"{API}/reports/1/export.pdf").content))
    assert "Forces in real trials" in " ".join(page.extract_text() for page in pdf.pages)


@on_sqlite
def test_a_folder_is_added_whole_or_not_at_all_and_never_twice(lab):
    refused = lab.add_folder({"trials.csv": LISTING, "1.csv": LOG, "3.csv": LOG + b"1,2,x,4"})
    assert (refused.status_code, refused.json()["detail"]) == (
        409,
        "monday/3.csv, line 6: 'x' is not a number",
    )
    assert lab.client.get(lab.trials).json()["total"] == 0

    def counts(files, name="monday"):
        answer = lab.add_folder(files, name).json()
        return answer["added"], answer["known"], answer["total"]

    assert counts({"trials.csv": LISTING, "1.csv": LOG}) == (3, 0, 3)
    assert counts({"trials.csv": LISTING + "4,time-out", "1.csv": LOG}) == (1, 3, 4)
    changed = lab.add_folder({"trials.csv": LISTING + "5,success", "1.csv": LOG + b"200,0,0,0"})
    assert "Trial 1 of monday is recorded already, with other details" in changed.json()["detail"]
    assert counts({"trials.csv": LISTING}, "tuesday") == (3, 0, 7)
    assert lab.client.delete(lab.trials, params={"name": "monday"}).status_code == 204
    assert lab.table()[0]["n"] == "3"
    assert not list((lab.home / "uploads").iterdir())


@on_sqlite
def test_one_trial_with_its_files_is_recorded_once_and_deleted_only_by_its_author(lab, movie):
    client = lab.client
    form = {"outcome": "Safety stop", "duration_s": "0,2", "notes": "rim", "key": "a"}
    # Larger than any other request may be.
    attached = {"force": ("log.txt", LOG + b"\n" * 1_100_000), "video": ("IMG_1.MOV", movie)}
    first, again = (client.post(lab.trials, data=form, files=attached).json() for _ in range(2))
    assert first == again
    assert (first["outcome"], first["duration_s"], first["peak_force_n"]) == ("safety stop", 0.2, 80)
    assert client.get(f"{API}/trials/1/force.csv").content.strip() == LOG.strip()
    assert client.get(f"{API}/trials/1/video").content == movie

    for field, changes, files in [
        ("outcome", {"outcome": "great"}, None),
        ("duration_s", {"duration_s": "soon"}, None),
        ("notes", {"notes": "\0"}, None),
        ("duration", {"duration": "3"}, None),
        ("force", {}, {"force": ("log.csv", b"a,b")}),
        ("video", {}, {"video": ("clip.mp4", movie[:100])}),
    ]:
        refused = client.post(lab.trials, data={"outcome": "success"} | changes, files=files)
        assert (refused.status_code, refused.json()["detail"][0]["field"]) == (422, field)
    of_test = client.post(f"{API}/jobs/{lab.test}/trials", data={"outcome": "success"})
    assert f"Its checkpoint is job {lab.job}" in of_test.json()["detail"]
    assert client.get(lab.trials).json()["total"] == 1

    assert client.delete(f"{API}/trials/1", headers=person(lab.database, "colleague")).status_code == 403
    assert client.delete(f"{API}/trials/1").status_code == 204
    assert lab.table() == []


@on_both
def test_trials_and_their_files_outlast_a_restore_their_experiment_and_clean_until_deleted(
    lab, movie, tmp_path
):
    lab.add_folder({"trials.csv": LISTING, "1.csv": LOG, "2.mp4": movie})
    forces = lab.table("trial-forces")
    assert backup(lab.database, tmp_path / "backup.zip").problems == []
    settings = Settings(home=tmp_path / "restored")
    assert restore(settings, tmp_path / "backup.zip") == []
    database = open_database(settings)
    restored = TestClient(
        create_app(settings, database), base_url="http://localhost", headers=lab.client.headers
    )
    assert restored.get(lab.trials).json() == lab.client.get(lab.trials).json()
    assert restored.get(f"{API}/trials/2/video").content == movie
    table = restored.get(f"{API}/experiments/1/tables/trial-forces.json").json()
    assert table["texts"] == [list(row.values()) for row in forces]
    database.close()

    lab.delete(1)
    assert clean(lab.database) == []
    assert lab.client.get(f"{API}/trials/1/force.csv").content == LOG
    assert "of a deleted experiment" in lab.client.get(f"/trials/{lab.job}").text

    [stored] = lab.home.glob("jobs/*/1/video.mp4")
    cut_off(stored)
    assert "Put its folder back from a backup" in lab.client.get(f"{API}/trials/2/video").json()["detail"]
    lab.client.delete(f"{API}/trials/2")
    assert [leftover.path.name for leftover in clean(lab.database)] == [stored.parents[1].name]
    lab.client.delete(lab.trials, params={"name": "monday"})
    clean(lab.database)
    assert not list((lab.home / "jobs").iterdir())


@on_sqlite
def test_trials_of_weights_that_were_lost_stand_apart_from_those_of_the_new_ones(lab):
    lab.add_folder({"trials.csv": LISTING})
    (lab.folder(lab.job) / WEIGHTS).unlink()
    lab.resume(1)
    assert lab.add_folder({"trials.csv": LISTING}, "tuesday").status_code == 409
    lab.work(weights=b"other weights")
    lab.client.post(lab.trials, data={"outcome": "success"})
    assert [(row["Variant"], row["n"]) for row in lab.table()] == [
        ("act (earlier weights)", "3"),
        ("act", "1"),
        ("act", "10"),
    ]


@on_sqlite
def test_an_imported_checkpoint_that_fits_no_task_is_compared_too(lab):
    client = lab.client
    content = zipped(DATA / "act_checkpoint")
    imported = client.post(f"{API}/imports", params={"name": "From LeRobot"}, content=content).json()["id"]
    lab.work()
    lab.add_folder({"trials.csv": LISTING})
    client.post(
        f"{API}/jobs/{imported}/trials", data={"outcome": "success"}, files={"force": ("log.csv", LOG)}
    )
    for _ in range(2):
        answer = client.post(f"{API}/trials/comparison", json={"checkpoints": [lab.job, imported]}).json()
        assert answer["experiments"] == [1, 2]
    assert lab.show(2)["state"] == "succeeded"
    rows = client.get(f"{API}/compare/tables/unpaired.json?experiments=1,2").json()["texts"]
    assert (rows[-1][0], rows[-1][3], rows[-1][7]) == ("From LeRobot", "Real act", "1 against 3")
    figure = client.get(f"{API}/experiments/2/figures/force-histogram.json").json()
    assert [series["label"] for series in figure["panels"][0]["series"]] == ["From LeRobot (real)"]
    for page in (
        answer["url"],
        "/experiments",
        "/experiments/2",
        "/experiments/2/spec",
        "/experiments/2/lineage",
    ):
        assert "From LeRobot" in client.get(page).text
