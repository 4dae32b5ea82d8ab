"""What becomes of release 0.1.0's jobs: their manifests, who ran them, and Resume under today's code."""

import hashlib
import json
import shutil
import sqlite3
import zipfile
from base64 import b64encode
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from sqlalchemy import select

from pacact_backend.db.models import Job, JobManifest
from pacact_backend.jobs import manifests
from pacact_backend.settings import Settings
from pacact_backend.upkeep import cleaning, doctor, restoring
from pacact_engine.spec.tasks import TASKS
from tests.samples import DATA
from tests.service.store_lab import API, STEPS, WEIGHTS, StoreLab, cut_off, on_both
from tests.service.test_upkeep import opened

COLLECT = "89b0cc4ef0f6855460a1"
PRETRAIN = "b4c4b3050a6989af9dad"
FIRST_TEST = "fd623692a2c9cec4ca3e"
TEACH = "19ad21476710986dfefb"
POSTTRAIN = "61f7c2c66d69f762abe7"
LAST_TEST = "bca588abe8c22dc610f4"
VIDEO = "dataset/videos/observation.images.front/chunk-000/file-000.mp4"


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "old")


def edit(home, script):
    """Change the database while it still has that release's schema."""
    with closing(sqlite3.connect(home / "pacact.db")) as connection:
        connection.executescript(script)


@contextmanager
def lab_in(settings):
    with opened(settings) as (client, database):
        yield StoreLab(client, database)


def old_backup(home, path):
    """Write the home as that release's `pacact backup` does."""
    with zipfile.ZipFile(path, "w") as archive, closing(sqlite3.connect(home / "pacact.db")) as connection:
        (revision,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
        archive.writestr("backup.json", json.dumps({"format": 1, "revision": revision}))
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            readers = {"JSON": json.loads, "BOOLEAN": bool, "BLOB": lambda blob: b64encode(blob).decode()}
            columns = [
                (column[1], readers.get(column[2]))
                for column in connection.execute(f"PRAGMA table_info({table})")
            ]
            lines = []
            for row in connection.execute(f"SELECT * FROM {table} ORDER BY rowid"):
                values = {
                    name: read(value) if read and value is not None else value
                    for (name, read), value in zip(columns, row, strict=True)
                }
                lines.append(json.dumps(values) + "\n")
            archive.writestr(f"tables/{table}.jsonl", "".join(lines))
        for file in home.glob("jobs/**/*.*"):
            archive.write(file, file.relative_to(home))
    return path


@on_both
def test_an_old_backup_gains_manifests_and_credit_and_gives_out_no_id_that_it_knows_of(
    home, settings, tmp_path
):
    edit(home, "INSERT INTO notices VALUES (90, 1, 'gone succeeded', '/experiments/7', 0, 0)")
    assert restoring.restore(settings, old_backup(home, tmp_path / "old.zip")) == []
    with lab_in(settings) as lab:
        with lab.database.read() as session:
            listed = {
                f"jobs/{row.job_id}/1/{name}": (record["size_bytes"], record["sha256"])
                for row in session.scalars(select(JobManifest))
                for name, record in row.files.items()
            }
            assert set(session.execute(select(Job.run_for, Job.run_by))) == {(1, 1)}
        assert listed == {
            path.relative_to(home).as_posix(): (
                path.stat().st_size,
                hashlib.sha256(path.read_bytes()).hexdigest(),
            )
            for path in home.glob("jobs/*/1/**/*")
            if path.is_file()
        }
        assert lab.submit() == 8


@pytest.mark.parametrize("harm", [cut_off, lambda path: path.unlink()], ids=["cut off", "missing"])
def test_what_was_damaged_before_there_were_manifests_is_not_taken_for_whole(home, harm):
    harmed = {COLLECT: VIDEO, PRETRAIN: WEIGHTS, FIRST_TEST: STEPS, TEACH: "result.json"}
    for job_id, name in harmed.items():
        harm(home / "jobs" / job_id / "1" / name)
    with lab_in(Settings(home=home)) as lab:
        damaged = manifests.take_missing(lab.database)
        assert {job_id: list(damage) for job_id, damage in damaged.items()} == {
            job_id: [name] for job_id, name in harmed.items()
        }
        assert lab.client.get("/experiments/1").status_code == 200
        shutil.copytree(DATA / "homes/0.1.0/home/jobs", home / "jobs", dirs_exist_ok=True)
        assert manifests.take_missing(lab.database) == {}


def results(lab):
    return lab.client.get(f"{API}/experiments/1/summary").json()["results"]


@pytest.fixture
def unchanged_task(monkeypatch):
    """Resume carries on from an earlier release's jobs only on the task's version that they ran on."""
    monkeypatch.setitem(TASKS, "contour", replace(TASKS["contour"], version=1))


def test_resume_on_a_new_version_of_the_task_starts_afresh_and_keeps_the_old_results(home):
    cut_off(home / "jobs" / LAST_TEST / "1" / STEPS)
    with lab_in(Settings(home=home)) as lab:
        lab.resume(1)
        assert lab.work()[:2] == ["collect", "pretrain"]
        assert "act (pacact 0.1.0)" in {row["variant"] for row in results(lab)}


def test_resume_after_an_upgrade_keeps_what_has_finished_and_carries_on_from_it(home, unchanged_task):
    edit(
        home,
        "UPDATE experiments SET state = 'cancelled';"
        f"UPDATE jobs SET state = 'cancelled', result = NULL WHERE id IN ('{POSTTRAIN}', '{LAST_TEST}')",
    )
    with lab_in(Settings(home=home)) as lab:
        before = results(lab)
        lab.resume(1)
        assert lab.jobs(1)[:4] == [COLLECT, PRETRAIN, FIRST_TEST, TEACH]
        assert (lab.work(), lab.show(1)["state"]) == (["posttrain", "evaluate"], "succeeded")
        assert {leftover.path.name for leftover in cleaning.clean(lab.database)} == {POSTTRAIN, LAST_TEST}
        assert before and results(lab)[: len(before)] == before
        assert [len(titles) for titles in lab.show(1)["earlier_releases"].values()] == [4]
        assert "Made by pacact 0.1.0" in lab.client.get("/experiments/1").text


def test_an_old_test_that_is_damaged_is_done_again_on_the_old_checkpoint(home, unchanged_task):
    cut_off(home / "jobs" / LAST_TEST / "1" / STEPS)
    with lab_in(Settings(home=home)) as lab:
        lab.resume(1)
        assert (lab.work(), lab.show(1)["damage"]) == (["evaluate"], [])
        assert results(lab)[-1]["checkpoint"] == f"jobs/{POSTTRAIN}/policy"
        assert [leftover.path.name for leftover in cleaning.clean(lab.database)] == [LAST_TEST]


def test_results_that_cannot_be_carried_on_from_stay_beside_the_new_ones(home):
    shutil.rmtree(home / "jobs" / COLLECT)
    with lab_in(Settings(home=home)) as lab:
        before = results(lab)
        lab.resume(1)
        assert lab.work() == ["collect", "pretrain", "evaluate", "teach", "posttrain", "evaluate"]
        assert cleaning.clean(lab.database) == []
        start, tuned = dict.fromkeys(row["variant"] for row in before)
        marked = {None: None, start: f"{start} (pacact 0.1.0)", tuned: f"{tuned} (pacact 0.1.0)"}
        assert results(lab)[len(before) :] == [
            row | {key: marked[row[key]] for key in ("variant", "label", "starts_from")} for row in before
        ]
        assert [row["release"] for row in results(lab)] == ["9.9"] * len(before) + ["0.1.0"] * len(before)
        (damage,) = lab.show(1)["damage"]
        assert (damage["job"], damage["can_resume"], "backup" in damage["remedy"]) == (COLLECT, False, True)
        assert (lab.resume(1), lab.client.get("/experiments/1").status_code) == ("succeeded", 200)
        (home / "jobs" / PRETRAIN / "1" / WEIGHTS).unlink()
        archive = lab.download("/experiments/1/archive.zip")
        assert f"jobs/{PRETRAIN}/{WEIGHTS} is missing" in archive["MISSING.txt"].decode()
        assert f"jobs/{POSTTRAIN}/{WEIGHTS}" in archive


def test_old_jobs_are_credited_to_the_experiment_that_they_ran_for(home):
    """Experiment 1 collected, and was cancelled. Another user's 2 did the rest, and 3 only reused it all."""
    edit(
        home,
        f"""
        CREATE TEMP TABLE copy AS SELECT * FROM experiments;
        UPDATE copy SET id = 2, user_id = 2, created_at = 2000, finished_at = 3000;
        INSERT INTO experiments SELECT * FROM copy;
        UPDATE copy SET id = 3, user_id = 1, created_at = 4000, finished_at = 4000;
        INSERT INTO experiments SELECT * FROM copy;
        UPDATE experiments SET state = 'cancelled', created_at = 1000, finished_at = 1500 WHERE id = 1;
        INSERT INTO experiment_jobs SELECT experiments.id, jobs.id FROM experiments, jobs WHERE experiments.id > 1;
        UPDATE jobs SET spent_s = 20, published_at = CASE stage WHEN 'collect' THEN 1001 ELSE 2001 END;
        UPDATE jobs SET published_at = NULL WHERE id = '{TEACH}';
        DELETE FROM experiment_jobs WHERE experiment_id = 2 AND job_id = '{LAST_TEST}';
        """,
    )
    with lab_in(Settings(home=home)) as lab, lab.database.read() as session:
        credited = {job.id: (job.run_for, job.run_by) for job in session.scalars(select(Job))}
    assert credited == dict.fromkeys(credited, (2, 2)) | {COLLECT: (1, 1), LAST_TEST: (None, None)}


def test_the_doctor_does_not_upgrade_an_old_home(home):
    for check in (doctor.database, doctor.stored_results, doctor.live_workers):
        verdict, finding = doctor.examine(Settings(home=home), check)
        assert (verdict, "pacact migrate" in finding) == ("note", True)
    with closing(sqlite3.connect(home / "pacact.db")) as connection:
        assert connection.execute("SELECT version_num FROM alembic_version").fetchone() == ("0003",)
