"""`pacact run` with several jobs at once, and with several shards in one folder."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import read_json, write_json
from pacact_engine.planning.shards import Shard
from pacact_engine.runtime import local
from pacact_engine.runtime.capacity import Machine
from pacact_engine.runtime.local import LocalRun
from pacact_engine.runtime.processes.forking import ForkServer
from pacact_engine.runtime.scheduler import Scheduler
from pacact_engine.spec.resolve import resolve
from tests.samples import PACACT, run_locally, toy, without_timings
from tests.servers import alive, wait_for

SWEEP = toy(methods=["act"], seeds=[1, 2], pretrain={"updates": 30})
ONE_CORE, TWO_CORES = Machine(1, 64e9), Machine(2, 64e9)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Jobs are forked only on Linux")


def schedule(run, machine, stop_when=lambda events: False):
    events = []
    with run.claimed():
        scheduler = Scheduler(run, machine, lambda *event: events.append(event), lambda: stop_when(events))
        scheduler.run()
    return scheduler, events


def started(events):
    return [job_id for job_id, event in events if event["type"] == "started"]


def most_at_once(events):
    running, most = set(), 0
    for job_id, event in events:
        if event["type"] == "started":
            running.add(job_id)
        elif event["type"] == "outcome":
            running.discard(job_id)
        most = max(most, len(running))
    return most


@pytest.fixture(scope="module")
def in_turn(tmp_path_factory):
    return without_timings(run_locally(SWEEP, tmp_path_factory.mktemp("in-turn")).outputs().rows)


def test_jobs_side_by_side_give_the_results_of_jobs_in_turn(tmp_path, in_turn):
    run = LocalRun(resolve(SWEEP), tmp_path)
    scheduler, events = schedule(run, TWO_CORES)
    assert (scheduler.errors, most_at_once(events)) == ({}, 2)
    assert [result["threads"] for result in run.outputs().results.values()] == [2, 1, 1, 1, 1]
    assert without_timings(run.outputs().rows) == in_turn
    assert not list(tmp_path.rglob("unfinished.json"))


def test_shards_in_one_folder_run_a_common_stage_once_and_the_last_draws(tmp_path, in_turn, monkeypatch):
    drawn = []
    monkeypatch.setattr(local, "write_figures", lambda outputs, *_: drawn.append(len(outputs.rows)))
    first, second = (LocalRun(resolve(SWEEP), tmp_path, shard=Shard(number, 2)) for number in (1, 2))
    common, events = first.job_ids[0], []
    with first.claimed(), ThreadPoolExecutor() as pool:
        with pytest.raises(PacactError, match="Another run"), LocalRun(first.spec, tmp_path).claimed():
            pass
        with second.claimed():
            with first.locks.try_take(common):
                scheduler = Scheduler(second, ONE_CORE, lambda *event: events.append(event), lambda: False)
                waiting = pool.submit(scheduler.run)
                wait_for(lambda: (common, {"type": "waiting"}) in events, "the second shard to wait", 30)
                first.run(common, lambda event: None, lambda: False)
            waiting.result()
            assert {row["seed"] for row in second.report().rows} == {2}
        assert (started(events), drawn) == (second.job_ids[1:], [])
        Scheduler(first, ONE_CORE, lambda *_: None, lambda: False).run()
        first.report()
    assert without_timings(read_json(tmp_path / "summary.json")["results"]) == in_turn
    assert drawn == [len(in_turn)]


def test_a_failed_job_holds_up_only_what_needs_it_and_leaves_its_reason(tmp_path):
    run = LocalRun(resolve(toy(methods=["act"], sweep={"pretrain.learning_rate": [1e6, 1e-3]})), tmp_path)
    scheduler, _ = schedule(run, ONE_CORE)
    diverged = run.plan.runs[0].jobs
    assert (list(scheduler.errors), scheduler.was_stopped) == ([diverged["pretrain"]], False)
    assert set(run.plan.jobs) - scheduler.finished == {diverged["pretrain"], diverged["evaluate"]}
    assert "diverged" in read_json(tmp_path / "jobs" / diverged["pretrain"] / "unfinished.json")["error"]


@pytest.mark.slow
def test_a_resumed_job_keeps_its_threads_and_so_its_bytes(tmp_path):
    def is_training(events):
        return sum(event["type"] == "metrics" for _, event in events) > 10

    raw = toy(task="toy-camera", methods=["act"], seeds=[1, 2], pretrain={"updates": 200, "validations": 1})
    unbroken = run_locally(raw, tmp_path / "unbroken")
    run = LocalRun(resolve(raw), tmp_path / "run")
    scheduler, events = schedule(run, TWO_CORES, is_training)
    stopped = [job_id for job_id, event in events if event.get("kind") == "stopped"]
    assert (scheduler.was_stopped, len(stopped)) == (True, 2)
    _, events = schedule(run, Machine(2, 64e9, job_limit=1))
    assert most_at_once(events) == 1
    assert [result["threads"] for result in run.outputs().results.values()] == [2, 1, 2, 1, 2]
    for job_id in stopped:
        weights = f"jobs/{job_id}/policy/model.safetensors"
        assert (run.folder / weights).read_bytes() == (unbroken.folder / weights).read_bytes()


@pytest.mark.slow
def test_on_mock_gpus_each_job_is_a_fresh_process_that_sees_one(tmp_path, in_turn, monkeypatch):
    seen = tmp_path / "seen"
    (tmp_path / "sitecustomize.py").write_text(
        f"import os\nwith open({str(seen)!r}, 'a') as file: print(os.environ['CUDA_VISIBLE_DEVICES'], file=file)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    run = LocalRun(resolve(SWEEP), tmp_path / "run")
    _, events = schedule(run, Machine(2, 64e9, gpus=("GPU-a", "GPU-b")))
    gpus = seen.read_text().split()
    assert (len(gpus), sorted(gpus[1:3]), most_at_once(events)) == (5, ["GPU-a", "GPU-b"], 2)
    assert without_timings(run.outputs().rows) == in_turn


@pytest.mark.slow
@on_linux
def test_a_killed_job_fails_alone_and_a_killed_run_leaves_no_process(tmp_path):
    def jobs():
        forks = [child for server in psutil.Process(first.pid).children() for child in server.children()]
        return (
            forks if len(list(tmp_path.glob("out/jobs/*/metrics.jsonl"))) == 3 and len(forks) == 2 else None
        )

    write_json(tmp_path / "spec.json", toy(methods=["act"], seeds=[1, 2], pretrain={"updates": 100_000}))
    command = [PACACT, "run", tmp_path / "spec.json", "--out", tmp_path / "out"]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "2"}) as first:
        try:
            victim, survivor = wait_for(jobs, "two trainings")
            family = psutil.Process(first.pid).children(recursive=True)
            victim.kill()
            notes = list(tmp_path.glob("out/jobs/*/unfinished.json"))
            wait_for(lambda: any("lack of memory" in note.read_text() for note in notes), "the reason", 30)
            assert alive([survivor])
        finally:
            first.send_signal(signal.SIGKILL)
    wait_for(lambda: not alive(family), "its processes to end", 30)
    with LocalRun(resolve(read_json(tmp_path / "spec.json")), tmp_path / "out").claimed():
        pass


@pytest.mark.slow
@on_linux
def test_the_fork_server_never_runs_code_or_data_that_has_been_edited_since_it_loaded(tmp_path, monkeypatch):
    def answer():
        read_fd, write_fd = os.pipe()
        with server.start("edited:main", {"events_fd": write_fd}, {}) as process, os.fdopen(read_fd) as pipe:
            os.close(write_fd)
            return pipe.read(), process.wait()

    source = """
import os, pathlib
from pacact_toy import TOY
size = pathlib.Path(__file__).with_name("size.csv").read_bytes()
def main(order):
    os.write(order["events_fd"], b"{} " + size)
    return 3
"""
    for name, text in {
        "edited.py": source.format("old"),
        "size.csv": "1",
        "edited-1.dist-info/METADATA": "Name: edited\nVersion: 1\n",
        "edited-1.dist-info/entry_points.txt": "[pacact.tasks]\nedited = edited:TOY\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with closing(ForkServer()) as server:
        assert answer() == ("old 1", 3)
        (tmp_path / "edited.py").write_text(source.format("newer"))
        assert answer() == ("newer 1", 3)
        (tmp_path / "size.csv").write_text("2")
        assert answer() == ("newer 2", 3)
