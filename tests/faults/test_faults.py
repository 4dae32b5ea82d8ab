"""Each fault ends with every job finished exactly once, no stray process, and the curves of a run without it."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import psutil
import pytest
import redis

from pacact_backend.jobs.broker import CPU, Broker
from pacact_backend.settings import Settings
from tests.faults.lab import CONTOUR, LEASE_S, POST_TRAINED, SPEC, Lab
from tests.servers import Process, alive, wait_for

slow = pytest.mark.slow
EMBEDDED = pytest.param("embedded", marks=pytest.mark.xdist_group("embedded"))
SERVERS = pytest.param("postgres and redis", marks=pytest.mark.xdist_group("servers"))
on_both = pytest.mark.parametrize("stack", [EMBEDDED, SERVERS])
quick_on_servers = pytest.mark.parametrize(
    "stack", [pytest.param("embedded", marks=[*EMBEDDED.marks, slow]), SERVERS]
)
on_servers = pytest.mark.parametrize("stack", [SERVERS])


@pytest.fixture(scope="module")
def labs():
    with ExitStack() as stack:
        yield {}, stack


@pytest.fixture
def lab(stack, labs, tmp_path_factory):
    made, exits = labs
    if stack not in made:
        made[stack] = Lab(exits, tmp_path_factory.mktemp("lab"), stack != "embedded")
    return made[stack]


def worker_states(lab):
    return {
        worker["name"].partition("-")[0]: worker["alive"]
        for worker in lab.api.get("/queue").json()["workers"]
    }


@quick_on_servers
@pytest.mark.slow
def test_kill_of_the_job_and_then_of_the_worker(lab):
    experiment = lab.start()
    lab.training(experiment)[0].kill()
    orphan, _ = lab.training(experiment, attempt=2)
    dead = str(lab.worker.process.pid)
    lab.worker.stop(signal.SIGKILL)
    wait_for(lambda: not alive([orphan]), "the guard to end the job", 5)
    lab.worker.start()
    wait_for(lambda: worker_states(lab)[dead] is False, "the page to show the dead worker")
    assert lab.check(experiment, attempts=[3]).count("Resuming") == 2


@slow
@on_both
def test_kill_during_post_training_with_a_cut_off_checkpoint(lab):
    experiment = lab.start(POST_TRAINED)
    process, folder = lab.training(experiment, "posttrain")
    process.suspend()
    latest = folder / "resume.safetensors"
    latest.write_bytes((folder / "resume-previous.safetensors").read_bytes()[:-100])
    process.kill()
    log = lab.check(experiment, attempts=[2], spec=POST_TRAINED)
    assert ("resume.safetensors is damaged" in log, log.count("Resuming")) == (True, 1)


@slow
@on_both
def test_kill_of_the_web_process(lab):
    experiment = lab.start()
    lab.training(experiment)
    lab.web.stop(signal.SIGKILL)
    lab.web.start()
    lab.check(experiment, attempts=[1])


@slow
@on_both
def test_a_worker_that_is_frozen_and_then_thawed(lab):
    experiment = lab.start()
    process, _ = lab.training(experiment)
    process.suspend()  # Or the short job would end before its lease does.
    lab.worker.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: not alive([process]), "the guard to end the job", LEASE_S)
    time.sleep(LEASE_S)
    lab.worker.process.send_signal(signal.SIGCONT)
    lab.check(experiment, attempts=[2])


@quick_on_servers
def test_sigterm_to_every_process_in_a_deploy(lab):
    experiment = lab.start()
    lab.training(experiment)
    for process in psutil.Process(lab.worker.process.pid).children(recursive=True):
        process.terminate()
    assert (lab.worker.stop(), lab.web.stop(), lab.job_processes()) == (0, 0, [])
    lab.worker.start()
    lab.web.start()
    assert "Saved and stopped" in lab.check(experiment, attempts=[2, 3])


@slow
@on_servers
def test_redis_restarted_empty_loses_no_job(lab):
    lab.check(lab.start(), attempts=[1])
    lab.worker.stop()
    experiment = lab.start()
    with redis.Redis.from_url(lab.settings["broker_url"]) as messages:
        wait_for(lambda: messages.llen(CPU), "the message")
    lab.redis.stop(signal.SIGKILL)
    lab.redis.start()
    lab.worker.start()
    lab.training(experiment)
    lab.redis.stop(signal.SIGKILL)
    lab.redis.start()
    lab.check(experiment, attempts=[1])
    lab.check(lab.start(), attempts=[1])


@slow
@on_servers
def test_a_frozen_redis_holds_up_no_job_and_no_request(lab):
    lab.redis.process.send_signal(signal.SIGSTOP)
    try:
        lab.check(lab.start(), attempts=[1])
    finally:
        lab.redis.process.send_signal(signal.SIGCONT)
    lab.check(lab.start(), attempts=[1])


@slow
@on_servers
@pytest.mark.parametrize(("outage_s", "attempts"), [(0, [1, 2]), (2 * LEASE_S, [2])])
def test_postgres_restarted(lab, outage_s, attempts):
    experiment = lab.start()
    process, _ = lab.training(experiment)
    if outage_s:
        process.suspend()
    lab.postgres.stop()
    assert lab.api.get("/experiments").status_code == 503
    time.sleep(outage_s)
    lab.postgres.start()
    lab.check(experiment, attempts)


@slow
@on_both
def test_a_message_delivered_four_times_to_two_workers_and_a_job_past_the_visibility_timeout(lab):
    with subprocess.Popen(lab.worker.process.args, env=lab.environment) as second:
        try:
            wait_for(lambda: worker_states(lab).get(str(second.pid)), "the second worker")
            experiment = lab.start()
            process, _ = lab.training(experiment)
            process.suspend()
            with closing((broker := Broker(Settings(**lab.settings))).app):
                for _ in range(4):
                    broker.wake(CPU, lab.job(experiment)["id"])
                time.sleep(2 * lab.settings["visibility_timeout_s"])
                # A worker does this every hundred seconds: messages held for too long go back on their queue.
                with broker.app.connection_for_write() as connection:
                    connection.default_channel.qos.restore_visible(interval=1)
            process.resume()
            lab.check(experiment, attempts=[1])
        finally:
            second.terminate()


@slow
@on_both
def test_a_full_disk_pauses_the_work_until_there_is_room(stack, tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=300m", "pacact", tmp_path], capture_output=True
    ).returncode:
        pytest.skip(
            "Mounting a small disk needs root; or run the tests under `unshare --map-root-user --mount`"
        )
    with ExitStack() as exits:
        exits.callback(subprocess.run, ["umount", "--lazy", tmp_path], check=True)
        lab = Lab(exits, tmp_path, stack != "embedded")
        experiment = lab.start()
        process, _ = lab.training(experiment)
        process.suspend()
        with (
            (tmp_path / "filler").open("wb", buffering=0) as filler,
            pytest.raises(OSError, match="No space"),
        ):
            while True:
                filler.write(bytes(2**20))
        process.resume()
        wait_for(lambda: not lab.job_processes(), "the job to stop")
        wait_for(
            lambda: lab.api.get("/queue").json()["waiting"][0]["reason"] == "The disk is full", "the reason"
        )
        time.sleep(2 * LEASE_S)
        assert lab.job_processes() == []
        (tmp_path / "filler").unlink()
        assert "Resuming" in lab.check(experiment, attempts=[2])


@slow
@on_both
def test_running_out_of_memory_fails_once_with_a_plain_reason_and_can_be_resumed(lab):
    experiment = lab.start(CONTOUR, pretrain={"updates": 8, "batch_size": 4096, "validations": 1})
    process, _ = lab.training(experiment)
    process.rlimit(psutil.RLIMIT_AS, [process.memory_info().vms // 2] * 2)
    failed = lab.ended(experiment)
    assert (failed["error"].split(".")[0], lab.job(experiment)["attempt"]) == ("The job ran out of memory", 1)
    lab.api.post(f"/experiments/{experiment}/resume")
    assert lab.outcome(experiment)["curves"][1]["imitation/l1"]["steps"] == list(range(1, 9))


@slow
@on_both
def test_a_job_that_the_system_keeps_killing_is_not_tried_for_ever(lab):
    experiment = lab.start()
    job_id = lab.job(experiment)["id"]
    for attempt in (1, 2, 3, 4):
        wait_for(partial(lab.process_of, job_id, attempt), f"attempt {attempt}").kill()
    lab.ended(experiment)
    assert "lack of memory" in lab.show(experiment)["error"]
    assert lab.job(experiment)["attempt"] == 4


UNSTABLE = """
import sys

def when_a_job_begins(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("job.json") and '"stage": "{}"' in open(arguments[0]).read():
        import pacact_engine.sim.arm
        pacact_engine.sim.arm.SERVO_N_M_PER_RAD = 1e15

sys.addaudithook(when_a_job_begins)
"""


@slow
@on_both
def test_an_unstable_simulator_fails_once_with_a_plain_reason(lab, tmp_path):
    assert lab.ended(lab.submit(CONTOUR))["state"] == "succeeded"
    lab.worker.stop()
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        lab.worker.process.args, env=lab.environment | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    ) as broken:
        try:
            for stage, spec in (
                ("collect", CONTOUR | {"reuse": False}),
                ("posttrain", POST_TRAINED | {"reward": {"time": 1}}),
            ):
                (tmp_path / "sitecustomize.py").write_text(UNSTABLE.format(stage))
                experiment = lab.submit(spec)
                assert lab.ended(experiment)["error"].startswith("The simulator went unstable")
                assert lab.job(experiment, stage)["attempt"] == 1
        finally:
            broken.terminate()
            lab.worker.start()


@slow
@on_both
def test_cancel_in_every_state_and_of_one_of_two_that_share_a_stage(lab):
    def cancel(experiment):
        return lab.api.post(f"/experiments/{experiment}/cancel").json()["state"]

    running = lab.start()
    process, _ = lab.training(running)
    process.suspend()  # Or the short job would end before it is told to stop.
    sharing = [lab.submit(SPEC | {"name": name, "seeds": [7]}) for name in ("kept", "dropped")]
    queued = lab.start()
    assert [cancel(one) for one in (queued, queued, running)] == ["cancelled"] * 3
    time.sleep(2)
    process.resume()
    wait_for(lambda: not alive([process]), "the job to stop")
    lab.training(sharing[0])
    assert cancel(sharing[1]) == "cancelled"
    assert (lab.ended(sharing[0])["state"], lab.job(sharing[0])["attempt"]) == ("succeeded", 1)
    assert (cancel(sharing[0]), lab.job(queued)["attempt"], lab.job(running)["state"]) == (
        "succeeded",
        0,
        "cancelled",
    )
    lab.api.post(f"/experiments/{running}/resume")
    lab.check(running, attempts=[2])


@slow
@quick_on_servers
@pytest.mark.parametrize("crowd", [50, 200])
def test_a_crowd_of_submissions_at_once_each_sent_twice(lab, crowd):
    """Even the small crowd outnumbers the server's 40 threads and its 45 connections."""
    before = lab.api.get("/experiments").json()["total"]

    def submit(number):
        spec = SPEC | {
            "name": f"crowd {number // 2}",
            "seeds": [crowd],
            "pretrain": {"updates": 2},
            "evaluation": {"episodes": 1 + number // crowd},
        }
        return lab.api.post("/experiments", json=spec, headers={"Idempotency-Key": "click"})

    with ThreadPoolExecutor(crowd) as pool:
        answers = list(pool.map(submit, range(2 * crowd)))
    assert {answer.status_code for answer in answers} == {201}
    ids = [answer.json()["id"] for answer in answers]
    assert ids[::2] == ids[1::2]
    assert lab.api.get("/experiments").json()["total"] == before + crowd
    ended = [lab.ended(number) for number in set(ids)]
    assert {(one["state"], job["attempt"]) for one in ended for job in one["jobs"]} == {("succeeded", 1)}
    assert len({job["id"] for one in ended for job in one["jobs"]}) == 4


@slow
@on_servers
def test_a_batch_worker_with_two_cores_saves_both_jobs_on_a_signal_and_the_next_leaves_when_done(lab):
    def training_ids():
        return [job["id"] for job in lab.show(experiment)["jobs"] if job["stage"] == "pretrain"]

    def logs():
        return [lab.api.get(f"/jobs/{job_id}/log").text for job_id in training_ids()]

    spec = SPEC | {"seeds": [31, 32]}
    lab.reference(spec)
    lab.worker.stop()
    experiment = lab.start(spec)
    command = [*lab.worker.process.args, "--exit-when-idle"]
    environment = lab.environment | {"OMP_NUM_THREADS": "2"}
    try:
        with Process(command, env=environment) as first:
            wait_for(lambda: all("parameters" in log for log in logs()), "both to train at once")
            for process in (worker := psutil.Process(first.process.pid), *worker.children(recursive=True)):
                process.send_signal(signal.SIGUSR1)
            assert first.process.wait(60) == 0
        assert all("Saved and stopped" in log for log in logs())
        # By itself it would give each job both cores.
        assert subprocess.run([*command, "--jobs", "1"], env=environment, timeout=180).returncode == 0
        assert all(log.count("with 1 thread\n") == 2 for log in logs())
        assert lab.show(experiment)["state"] == "succeeded"
        unbroken, resumed = lab.reference(spec).outcome, lab.outcome(experiment)
        assert (resumed["weights"], resumed["curves"]) == (unbroken["weights"], unbroken["curves"])
    finally:
        lab.worker.start()
