"""Whose job a worker takes, what it leaves, and what it survives."""

import json
import logging
import os
import shutil
import threading
from contextlib import nullcontext

import pytest
from sqlalchemy import select, text

from pacact_backend import logs
from pacact_backend.db.migrate import open_database, setting_up, upgrade
from pacact_backend.db.models import ON_DEMAND, UNSTARTED, Experiment, Job
from pacact_backend.jobs import files, lifecycle, workers
from pacact_backend.jobs.broker import CPU, Broker
from pacact_backend.jobs.compatibility import Compatibility, code_id
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.jobs.reconciler import Reconciler, fail_outdated_jobs
from pacact_backend.settings import Settings
from pacact_backend.upkeep import doctor
from pacact_engine.planning import fingerprint
from pacact_engine.planning.plan import StageJob
from pacact_worker.slot import Slot
from tests.lerobot_files import zipped
from tests.people import person
from tests.samples import DATA
from tests.service.test_lifecycle import Lab

API = "/api/v1"
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)

FAKE_JOB = """
import json, os, sys
if "pacact_worker.job_process" in sys.orig_argv:
    os.write(json.loads(sys.orig_argv[-1])["events_fd"], os.environb[b"FAKE_EVENTS"])
    os._exit(0)
"""


@pytest.fixture
def lab(database):
    return Lab(database)


@pytest.fixture
def other_code(monkeypatch):
    """Within this context the installation has another MuJoCo, and so plans and accepts other jobs."""

    class OtherCode:
        def __enter__(self):
            self.installed = fingerprint.version
            monkeypatch.setattr(fingerprint, "version", lambda _package: "0.0.1")
            fingerprint._mujoco_version.cache_clear()

        def __exit__(self, *_):
            monkeypatch.setattr(fingerprint, "version", self.installed)
            fingerprint._mujoco_version.cache_clear()

    return OtherCode()


@pytest.fixture
def jobs_say(monkeypatch, tmp_path):
    """Makes each job's process send the given lines, in place of doing its work."""
    (tmp_path / "sitecustomize.py").write_text(FAKE_JOB)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return lambda *lines: monkeypatch.setenv("FAKE_EVENTS", "".join(line + "\n" for line in lines))


def slot(database, queue):
    return Slot(
        "worker", database, Broker(database.settings), Compatibility(database), threading.Event(), [queue]
    )


def announce(database, name, device="CPU"):
    refused = Compatibility(database).refused(Job.state.in_(UNSTARTED))
    with database.write() as session:
        workers.announce(session, name, device, 60, 1e12, refused)


def upload(client, headers=None):
    return client.post(f"{API}/imports", content=zipped(DATA / "dataset_v3"), headers=headers).json()["id"]


def test_users_take_turns_within_a_priority(lab, client):
    def waiting_ids():
        waiting = client.get(f"{API}/queue").json()["waiting"]
        return [job["id"] for job in waiting if not job["reason"].startswith("Needs")]

    def next_seed():
        expected = waiting_ids()[0]
        claims.append(lab.claim())
        assert claims[-1].job_id == expected
        return claims[-1].description["seed"]

    claims = []
    person(lab.database, "second")
    person(lab.database, "third")
    announce(lab.database, "worker")
    lab.submit(methods=["act"], seeds=[10, 11, 12, 13, 14, 15])
    lab.finish(lab.claim())
    assert [next_seed(), next_seed()] == [10, 11]
    lab.submit(2, methods=["act"], seeds=[20, 21, 22, 23])
    lab.submit(3, methods=["act"], seeds=[15])
    # The newcomers catch up with the workers that the sweep holds. The third's job is the sweep's last too.
    assert [next_seed() for _ in range(5)] == [15, 20, 21, 22, 12]
    for claim in claims:
        lab.finish(claim, lifecycle.Outcome("failed", error="Over"))
    lone_worker = []
    for _ in range(2):
        lone_worker.append(next_seed())
        lab.finish(claims[-1], lifecycle.Outcome("failed", error="Over"))
    assert lone_worker == [23, 13]
    urgent = lab.submit(methods=["act"], seeds=[30, 31])
    lab.submit(2, methods=["act"], seeds=[40])
    assert 'name="priority"' in client.get(f"/experiments/{urgent}").text
    client.patch(f"{API}/experiments/{urgent}", json={"priority": "high"})
    assert [next_seed() for _ in range(4)] == [30, 31, 40, 14]


def test_a_worker_with_other_code_leaves_the_jobs_and_everyone_is_told(
    lab, client, settings, other_code, monkeypatch
):
    experiment = lab.submit(methods=["act"])
    with other_code:
        slot(lab.database, CPU).work()
        announce(lab.database, "odd", "NVIDIA H100")
    fail_outdated_jobs(lab.database)
    shown = client.get(f"{API}/experiments/{experiment}").json()
    assert (shown["state"], {job["attempt"] for job in shown["jobs"]}) == ("queued", {0})
    queue = client.get(f"{API}/queue").json()
    assert queue["waiting"][0]["reason"] == "No worker has the code that it was planned with"
    assert "odd cannot run 3 of the waiting jobs" in client.get("/queue").text
    assert "No running worker has the code" in client.get(f"/experiments/{experiment}").text
    # The command leaves its connections to the end of its process.
    monkeypatch.setattr(doctor, "open_database", lambda _: lab.database)
    verdict, finding = doctor.examine(settings, doctor.live_workers)
    assert (verdict, "odd (NVIDIA H100) cannot run 3 waiting jobs" in finding) == ("note", True)

    announce(lab.database, "right")
    assert "No running worker has the code" not in client.get(f"/experiments/{experiment}").text
    lab.finish(lab.claim())
    dispatch(lab.database, Broker(settings))
    assert lab.claim().description["stage"] == "pretrain", "The odd worker's GPU must not hold the job back"


@sqlite_only
def test_a_job_that_is_claimed_just_after_the_code_has_changed_is_given_back(lab, other_code):
    lab.submit(methods=["act"])
    worker = slot(lab.database, CPU)
    assert worker.runnable_code()
    with other_code:
        worker.work()
        assert not worker.runnable_code()
    claim = lab.claim()
    assert (claim.description["stage"], lab.get(Job, claim.job_id).losses) == ("collect", 0)


def test_after_an_upgrade_old_jobs_fail_with_what_to_do(lab, client, settings, other_code):
    def states():
        fail_outdated_jobs(lab.database)
        return lab.get(Experiment, experiment).state, lab.get(Job, imported).state

    with other_code:
        experiment = lab.submit(methods=["act"])
        imported = upload(client)
        announce(lab.database, "old")
    announce(lab.database, "new")
    assert states() == ("queued", "queued")
    with lab.database.write() as session:
        workers.leave(session, "old")
    assert states() == ("failed", "failed")
    assert lab.get(Experiment, experiment).error.endswith("Resume the experiment to plan it again.")
    assert lab.get(Job, imported).error.endswith("Upload it again.")
    assert not files.upload_folder(settings.home, imported).exists()
    client.post(f"{API}/experiments/{experiment}/resume")
    assert Compatibility(lab.database).refused(Job.state.in_(UNSTARTED)) == []
    assert lab.drain() == ["collect", "pretrain", "evaluate"]


@sqlite_only
def test_a_job_that_this_release_cannot_read_is_left_alone(lab):
    lab.submit(methods=["act"])
    with lab.database.write() as session:
        job = session.scalars(select(Job).where(Job.stage == "collect")).one()
        job.description = job.description | {"stage": "from-a-later-release"}
    assert Compatibility(lab.database).refused(Job.state.in_(UNSTARTED)) == [job.code_id]


def test_jobs_stored_by_the_first_release_get_their_code_ids_and_queue(settings, tmp_path):
    first = Settings(home=shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "first"))
    with open_database(first).read() as session:
        stored = {job.id: (job.code_id, job.description) for job in session.scalars(select(Job))}
    assert all(code == code_id(StageJob.model_validate(described)) for code, described in stored.values())
    job_id, (code, description) = stored.popitem()
    with setting_up(settings) as (_, session):
        upgrade(session, "0004")
        row = """
            INSERT INTO jobs (id, position, stage, description, state, queue, attempt, losses, stop_requested,
                              done, total, spent_s, nominal_s, priority, needs_gpu)
            VALUES (:id, 1, 'export', :description, 'queued', 'errands', 0, 0, false, 0, 0, 0, 1, 0, false)
        """
        session.execute(text(row), {"id": job_id, "description": json.dumps(description)})
        upgrade(session)
        assert lifecycle.claim(session, "worker", [ON_DEMAND], 60, [code]).job_id == job_id


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ([r'{"type": "outcome", "kind": "failed", "error": "a\ud800b\u0000c"}'], r"a\ud800b\x00c"),
        (["Hello from a library"], "The worker could not handle this job: JSONDecodeError"),
        (
            [
                r'{"type": "metrics", "step": 1, "values": {"\ud800": 1}}',
                '{"type": "outcome", "kind": "succeeded"}',
            ],
            "The worker could not handle this job: UnicodeEncodeError",
        ),
    ],
)
def test_whatever_a_job_sends_fails_that_job_alone(lab, jobs_say, lines, error):
    experiments = [lab.submit(methods=["act"], reuse=False) for _ in range(2)]
    jobs_say(*lines)
    slot(lab.database, CPU).work()
    assert [lab.get(Experiment, number).error[: len(error)] for number in experiments] == [error] * 2


@sqlite_only
def test_an_error_in_a_thread_is_logged_and_its_loop_goes_on(lab, settings, monkeypatch, caplog):
    def broken(*_):
        raise LookupError("unforeseen")

    lab.submit()
    broker = Broker(settings)
    monkeypatch.setattr(lifecycle, "claim", broken)
    monkeypatch.setattr(lifecycle, "expire_leases", broken)
    slot(lab.database, CPU).work()
    Reconciler(lab.database, broker, 60).reconcile()
    assert broker.waiting(CPU) == 1

    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    monkeypatch.setattr(logging, "captureWarnings", nullcontext)
    logs.configure("text")
    thread = threading.Thread(target=broken, name="stray")
    thread.start()
    thread.join()
    assert [(record.getMessage(), record.exc_info[0]) for record in caplog.records] == [
        ("Could not run the next job", LookupError),
        ("Could not requeue the jobs of lost workers", LookupError),
        ("The thread stray ended with an error", LookupError),
    ]


def test_an_import_can_be_cancelled_by_its_owner_and_uploaded_again(lab, client, settings):
    def cancel(headers=None):
        return client.post(f"{API}/imports/{imported}/cancel", headers=headers)

    owner = person(lab.database, "first")
    imported = upload(client, owner)
    assert cancel(person(lab.database, "second")).status_code == 403
    assert f"/imports/{imported}/cancel" in client.get("/imports", headers=owner).text
    assert (cancel(owner).json()["state"], lab.claim(queues=[ON_DEMAND])) == ("cancelled", None)
    assert not files.upload_folder(settings.home, imported).exists()

    upload(client)
    running = lab.claim(queues=[ON_DEMAND])
    assert cancel().json()["error"] == "Cancelled by owner. To import it after all, upload it again."
    assert not lab.finish(running)

    upload(client)
    lab.finish(lab.claim(queues=[ON_DEMAND]))
    assert (cancel().json()["state"], cancel().json()["error"]) == ("succeeded", None)
