"""The stored home that every release must open, and backing up, restoring and cleaning it."""

import io
import json
import shutil
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient

from pacact_backend.app import create_app
from pacact_backend.auth import service as auth
from pacact_backend.db.migrate import open_database
from pacact_backend.settings import Settings
from pacact_backend.upkeep import backup, cleaning, doctor, restoring
from pacact_engine.analysis.figures.catalog import NAMES
from pacact_engine.core.errors import PacactError
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import StreamedFrames
from pacact_engine.inference import load_policy
from tests.samples import DATA, pacact
from tests.servers import free_port

API = "/api/v1"


@pytest.fixture(params=sorted((DATA / "homes").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    """A copy of a release's home, and the answers that the release itself gave from it."""
    shutil.copytree(request.param / "home", tmp_path / "stored")
    return Settings(home=tmp_path / "stored"), json.loads((request.param / "answers.json").read_text())


@contextmanager
def opened(settings):
    database = open_database(settings)
    with database.write() as session:
        headers = {"Authorization": f"Bearer {auth.issue(session, auth.OWNER_ID, auth.Kind.TOKEN)}"}
    yield TestClient(create_app(settings, database), base_url="http://localhost", headers=headers), database
    database.engine.dispose()


def holds(now, then):
    """Later releases may add keys, but not change or drop any."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == pytest.approx(then)


def check_whole(settings, answers):
    with opened(settings) as (client, _):
        for path, answer in answers["api"].items():
            assert holds(client.get(API + path).json(), answer), path
        assert client.post(f"{API}/sign-in", json=answers["account"]).is_success
        assert client.post(
            f"{API}/experiments", json=client.get(f"{API}/experiments/1/spec").json()
        ).json() == {"id": 2}
        assert client.post(f"{API}/experiments/1/comments", json={"body": "later"}).json()["id"] == 2


def test_a_stored_home_opens_whole(stored):
    settings, answers = stored
    check_whole(settings, answers)
    with opened(settings) as (client, _):
        pages = [f"/experiments/1{end}" for end in ("", "/episodes", "/lineage")] + [
            "/compare?experiments=1",
            "/reports/1",
        ]
        for path in (
            *pages,
            f"{API}/reports/1/export.pdf",
            *(f"{API}/experiments/1/figures/{name}.json" for name in NAMES),
        ):
            assert client.get(path).status_code == 200, path
    dataset = Dataset(settings.home / answers["dataset"])
    seen = {camera: StreamedFrames(dataset, camera)[np.array([5])][0] for camera in dataset.cameras}
    seen["observation.state"] = dataset.column("observation.state")[5]
    for folder, actions in answers["actions"].items():
        np.testing.assert_allclose(
            load_policy(settings.home / folder).predict_chunk(seen), actions, atol=1e-6
        )


def test_a_backup_goes_from_sqlite_to_postgres_to_postgres_and_back(stored, postgres_server, tmp_path):
    (settings, answers), (url, admin) = stored, postgres_server
    for step, kind in enumerate(["postgres", "postgres", "sqlite", "sqlite"]):
        name = f"restored_{tmp_path.name[-8:].strip('_')}_{step}".lower()
        if kind == "postgres":
            admin.execute(f"CREATE DATABASE {name}")
        with opened(settings) as (_, database):
            assert backup.backup(database, tmp_path / f"{step}.zip") == backup.Saved(1, [])
        check_whole(settings, answers)
        settings = Settings(
            home=tmp_path / name, database_url=f"{url}/{name}" if kind == "postgres" else None
        )
        if step % 2:
            open_database(settings)  # As docker-compose's migration does, before anyone can restore.
        restoring.restore(settings, tmp_path / f"{step}.zip")
    check_whole(settings, answers)
    files = [
        {path.relative_to(home): path.read_bytes() for path in home.glob("jobs/**/*") if path.is_file()}
        for home in (stored[0].home, settings.home)
    ]
    assert files[0] == files[1]


def test_nothing_is_overwritten_and_a_damaged_backup_leaves_nothing(stored, tmp_path):
    home, file, new = stored[0].home, tmp_path / "backup.zip", Settings(home=tmp_path / "new")
    assert "1 experiments" in pacact("backup", file, "--home", home).stdout
    assert file.stat().st_mode & 0o077 == 0
    for arguments, words in [
        (("backup", file, "--home", home), "exists"),
        (("backup", tmp_path / "other.zip", "--home", tmp_path / "typo"), "not a pacact home"),
        (("restore", file, "--home", home), "holds work already"),
    ]:
        refused = pacact(*arguments)
        assert (refused.returncode, words in refused.stderr) == (2, True), refused.stderr
    whole = file.read_bytes()
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(partial := io.BytesIO(), "w") as copy:
        for name in (name for name in archive.namelist() if name != "tables/reports.jsonl"):
            copy.writestr(name, archive.read(name))
    middle = len(whole) // 2
    for damaged in (whole[:-200], whole[:middle] + b"x" * 2000 + whole[middle + 2000 :], partial.getvalue()):
        file.write_bytes(damaged)
        with pytest.raises(PacactError, match="not a whole pacact backup"):
            restoring.restore(new, file)
        assert not (new.home / "jobs").exists()
    file.write_bytes(whole)
    restoring.restore(new, file)
    check_whole(new, stored[1])


def test_cleaning_removes_only_what_nothing_refers_to(stored):
    settings, answers = stored
    with opened(settings) as (client, database):
        jobs = [job["id"] for job in client.get(f"{API}/experiments/1").json()["jobs"]]
        strays = [settings.home / "jobs" / name for name in ("0" * 20, f"{jobs[1]}/.2", "notes")]
        for stray in strays:
            stray.mkdir()
            (stray / "file").write_bytes(bytes(100))
        for dry_run in (True, False):
            found = (cleaning.list_leftovers if dry_run else cleaning.clean)(database)
            assert [(one.path, one.size_bytes) for one in found] == [(strays[0], 100), (strays[1], 100)]
            assert [stray.exists() for stray in strays] == [dry_run, dry_run, True]
        assert holds(
            client.get(f"{API}/experiments/1/summary").json(), answers["api"]["/experiments/1/summary"]
        )

        client.post(f"{API}/experiments", json=client.get(f"{API}/jobs/{jobs[1]}/spec").json())
        refusals = [client.delete(f"{API}/experiments/1").json()["detail"]]
        client.patch(f"{API}/experiments/1", json={"archived": True})
        refusals.append(client.delete(f"{API}/experiments/1").json()["detail"])
        assert ("archived" in refusals[0], "report" in refusals[1]) == (True, True)
        client.delete(f"{API}/reports/1")
        assert client.delete(f"{API}/experiments/1").status_code == 204
        cleaning.clean(database)
        assert [client.get(f"{API}/jobs/{job}/log").status_code for job in (*jobs[:2], jobs[-1])] == [
            200,
            200,
            404,
        ]
        assert [(settings.home / "jobs" / job).exists() for job in (*jobs[:2], jobs[-1])] == [
            True,
            True,
            False,
        ]


def test_a_home_and_a_database_that_do_not_belong_together_are_refused(tmp_path, postgres_url):
    open_database(Settings(home=tmp_path / "shared", database_url=postgres_url))
    with pytest.raises(PacactError, match="belongs to another database"):
        open_database(Settings(home=tmp_path / "shared"))
    with pytest.raises(PacactError, match="not this database's home"):
        open_database(Settings(home=tmp_path / "not mounted", database_url=postgres_url))


def test_the_doctor_names_what_is_wrong_without_a_password(tmp_path):
    where = f":secret@127.0.0.1:{free_port()}"
    settings = Settings(
        home=tmp_path, database_url=f"postgresql://me{where}/x", broker_url=f"redis://{where}/0"
    )
    for check in (doctor.database, doctor.broker):
        verdict, finding = doctor.examine(settings, check)
        assert (verdict, "refused" in finding, "secret" in finding) == ("FAIL", True, False)
