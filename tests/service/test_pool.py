"""How many jobs a worker takes at once, with what, and when a batch job's worker is no longer needed."""

import threading

import pytest
from sqlalchemy import text

from benchmarks.scheduler import fill_queue
from pacact_backend.db.models import Job
from pacact_backend.jobs import workers
from pacact_backend.jobs.broker import CPU, GPU, Broker
from pacact_backend.jobs.compatibility import Compatibility
from pacact_backend.jobs.lifecycle import Outcome
from pacact_backend.jobs.reconciler import Reconciler
from pacact_engine.runtime.capacity import Machine
from pacact_worker.pool import Pool
from pacact_worker.slot import Slot
from pacact_worker.worker import Worker
from tests.service.test_lifecycle import DONE, Lab

GB = 1e9
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


class Bench:
    """A pool whose jobs the test ends by hand."""

    def __init__(self, lab, machine, name="worker"):
        self.lab, database = lab, lab.database
        queues = [GPU, CPU] if machine.gpus else [CPU]
        slot = Slot(
            name, database, Broker(database.settings), Compatibility(database), threading.Event(), queues
        )
        self.pool, self.held = Pool(slot, machine), []
        with database.write() as session:
            workers.announce(session, name, "NVIDIA A10" if machine.gpus else "CPU", 60)

    def fill(self):
        """Returns the threads of the jobs that it has claimed now."""
        admitted = list(iter(self.pool.claim, None))
        self.held += admitted
        return [job.placement.share.threads for job in admitted]

    def end(self, outcome=DONE):
        admitted = self.held.pop(0)
        self.lab.finish(admitted.claim, outcome)
        self.pool.release(admitted.placement.share)
        return admitted.claim.job_id


@pytest.fixture
def lab(database):
    return Lab(database)


def test_a_lone_job_gets_every_core_and_a_sweep_divides_them(lab):
    lab.submit(methods=["act"], seeds=[1, 2, 3, 4, 5, 6])
    bench = Bench(lab, Machine(4, 64 * GB))
    assert bench.fill() == [4]
    bench.end()
    assert bench.fill() == [1] * 4
    bench.end()
    assert bench.fill() == [1]


@sqlite_only
@pytest.mark.parametrize(
    ("machine", "threads"),
    [(Machine(8, 2.9 * GB), [4, 4]), (Machine(8, 64 * GB, job_limit=1), [8]), (Machine(8, 64 * GB), [2] * 4)],
)
def test_memory_and_the_limit_bound_the_jobs_at_once(lab, machine, threads):
    lab.submit(methods=["act"], seeds=[1, 2, 3, 4])
    lab.finish(lab.claim())
    assert Bench(lab, machine).fill() == threads


@sqlite_only
def test_two_workers_take_one_job_each_rather_than_one_both(lab):
    lab.submit(methods=["act"], seeds=[1, 2])
    lab.finish(lab.claim())
    benches = [Bench(lab, Machine(8, 64 * GB), name) for name in ("first", "second")]
    assert [bench.fill() for bench in benches] == [[8], [8]]


@sqlite_only
def test_each_mock_gpu_runs_one_job_in_a_fresh_process(lab):
    lab.submit(methods=["act"], seeds=[1, 2, 3], device="gpu")
    lab.finish(lab.claim())
    bench = Bench(lab, Machine(8, 64 * GB, gpus=("2", "5")))
    assert bench.fill() == [4, 4]
    assert [(job.placement.share.gpu, job.placement.fork_server) for job in bench.held] == [
        ("2", None),
        ("5", None),
    ]


@sqlite_only
def test_a_resumed_job_keeps_its_threads_and_no_smaller_job_passes_it(lab):
    lab.submit(methods=["act"])
    lab.finish(lab.claim())
    bench = Bench(lab, Machine(4, 64 * GB))
    assert bench.fill() == [4]
    lab.submit(methods=["act"], seeds=[1, 2, 3, 4])
    wide = bench.held[0]
    bench.pool.release(bench.held.pop().placement.share)
    narrow = bench.pool.claim()
    bench.held.append(narrow)
    lab.finish(wide.claim, Outcome("stopped"))
    assert (narrow.placement.share.threads, bench.fill()) == (1, [])
    assert lab.get(Job, wide.claim.job_id).attempt == 1
    bench.end()
    assert (bench.fill(), bench.held[0].claim.job_id) == ([4], wide.claim.job_id)

    bench.end(Outcome("stopped"))
    moved = Bench(lab, Machine(2, 64 * GB), "smaller").pool.claim()
    assert (moved.claim.job_id, moved.placement.share.threads, moved.placement.earlier_threads) == (
        wide.claim.job_id,
        2,
        4,
    )


@sqlite_only
@pytest.mark.parametrize(
    ("changes", "waits"),
    [({"seeds": [1]}, False), ({"seeds": [1, 2]}, True), ({"seeds": [1, 2], "device": "gpu"}, False)],
)
def test_an_idle_worker_stays_only_for_work_that_it_will_be_needed_for(lab, settings, changes, waits):
    worker = Worker(settings, exit_when_idle=True)
    assert not worker.is_needed()
    lab.submit(methods=["act"], **changes)
    assert worker.is_needed()
    collecting = lab.claim()
    assert worker.is_needed() == waits
    lab.finish(collecting, Outcome("failed", error="Over"))
    assert not worker.is_needed()


@pytest.mark.parametrize("settings", ["postgres"], indirect=True)
def test_postgres_learns_of_a_long_queue_at_once(database):
    fill_queue(database, 300)
    Reconciler(database, Broker(database.settings), 60).reconcile()
    with database.read() as session:
        assert session.scalar(text("SELECT reltuples FROM pg_class WHERE relname = 'jobs'")) == 300
