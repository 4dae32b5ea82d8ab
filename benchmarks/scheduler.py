"""Many workers on one Postgres and Redis, with a long queue of stand-in jobs.

Usage: python -m benchmarks.scheduler [--workers 50] [--jobs 10000] [--seconds 20] [--job-seconds 5] [--no-drain]

Each worker is a process that claims, renews and finishes with the real worker's code, but sleeps in place of a job.
For `--seconds` each lasts about `--job-seconds`, and claims are timed. Then they take no time, until none is left.
"""

import argparse
import gc
import multiprocessing
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, insert, select

from benchmarks.timing import alone
from pacact_backend.db.database import Database
from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import Experiment, ExperimentJob, Job, Role, State, User
from pacact_backend.experiments.service import new_experiment
from pacact_backend.jobs import lifecycle, workers
from pacact_backend.jobs.broker import CPU, Broker
from pacact_backend.jobs.compatibility import Compatibility, code_id
from pacact_backend.jobs.dispatch import dispatch
from pacact_backend.jobs.reconciler import Reconciler
from pacact_backend.settings import Settings
from pacact_engine.planning.cost import nominal_seconds
from pacact_engine.planning.planner import make_plan
from pacact_engine.runtime.capacity import Machine
from pacact_engine.spec.resolve import resolve
from pacact_worker.pool import Pool
from pacact_worker.slot import Slot
from pacact_worker.supervisor import BEAT_S
from tests.servers import free_port, postgres, redis_process

USERS = 10
JOBS_PER_EXPERIMENT = 100
WARM_UP_S = 5.0
"""Workers start one after another over this time, whose claims are not timed."""


class Taken(NamedTuple):
    """One claim."""

    job_id: str
    at_s: float
    took_s: float
    processor_s: float
    """Of the worker's own process."""


def fill_queue(database: Database, count: int) -> None:
    """Queue `count` pretraining jobs, in experiments of several users."""
    spec = resolve({"task": "contour", "methods": ["act"]})
    plan = make_plan(spec)
    pretraining = plan.jobs[plan.runs[0].checkpoint_job].model_copy(update={"input": None})
    common = {
        "stage": pretraining.stage,
        "description": pretraining.model_dump(mode="json"),
        "code_id": code_id(pretraining),
        "nominal_s": nominal_seconds(pretraining),
        "state": State.QUEUED,
    }
    with database.write() as session:
        users = [User(name=f"user-{number}", role=Role.MEMBER, active=True) for number in range(USERS)]
        session.add_all(users)
        session.flush()
        for number, first in enumerate(range(0, count, JOBS_PER_EXPERIMENT)):
            experiment = new_experiment(session, spec, users[number % USERS].id, "", None)
            experiment.state, experiment.plan = State.QUEUED, {}
            session.add(experiment)
            session.flush()
            positions = range(first, min(first + JOBS_PER_EXPERIMENT, count))
            jobs = [common | {"id": f"{position:020x}", "position": position} for position in positions]
            session.execute(insert(Job), jobs)
            session.execute(
                insert(ExperimentJob), [{"experiment_id": experiment.id, "job_id": job["id"]} for job in jobs]
            )


def stand_in(database: Database, claim: lifecycle.Claim, duration_s: float) -> None:
    """Hold the lease for as long as a job would, and finish."""
    while duration_s > BEAT_S:
        time.sleep(BEAT_S)
        duration_s -= BEAT_S
        with database.write() as session:
            lifecycle.renew(session, claim, database.settings.lease_s)
    time.sleep(duration_s)
    with database.write() as session:
        if job := lifecycle.held(session, claim):
            lifecycle.finish(session, job, lifecycle.Outcome("succeeded", {"seconds": 0}))


def work(
    database: Database, compatibility: Compatibility, number: int, started: float, options: argparse.Namespace
) -> list[Taken]:
    """Be one worker with two cores, and return its claims."""
    broker, rng = Broker(database.settings), random.Random(number)
    name = f"worker-{number}"
    pool = Pool(Slot(name, database, broker, compatibility, threading.Event(), [CPU]), Machine(2, 64e9))
    time.sleep(max(0, started + WARM_UP_S * number / options.workers - time.monotonic()))
    with database.write() as session:
        workers.announce(session, name, workers.CPU_DEVICE, 3600)
    taken = []
    while (at_s := time.monotonic() - started) < WARM_UP_S + options.seconds or options.drain:
        processor_s = time.process_time()
        admitted = pool.claim()
        if not admitted:
            break
        took_s = time.monotonic() - started - at_s
        taken.append(Taken(admitted.claim.job_id, at_s, took_s, time.process_time() - processor_s))
        is_paced = at_s < WARM_UP_S + options.seconds
        stand_in(database, admitted.claim, rng.uniform(0.5, 1.5) * options.job_seconds if is_paced else 0)
        dispatch(database, broker, only_new=True)
        pool.release(admitted.placement.share)
    return taken


def run_workers(database: Database, options: argparse.Namespace) -> list[Taken]:
    """Fork the workers from one that has done a job, and so has compiled its queries, as a real one soon has."""
    compatibility = Compatibility(database)
    warm_up = argparse.Namespace(workers=1, seconds=0.1 - WARM_UP_S, job_seconds=0, drain=False)
    taken = work(database, compatibility, 0, time.monotonic(), warm_up)
    database.close()
    gc.freeze()
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    started = time.monotonic() + 2

    def work_and_report(number: int) -> None:
        own: list[Taken] = []
        try:
            own = work(database, compatibility, number, started, options)
        finally:
            results.put(own)

    processes = [context.Process(target=work_and_report, args=[number]) for number in range(options.workers)]
    for process in processes:
        process.start()
    for _ in processes:
        taken += results.get()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        sys.exit("A worker failed.")
    return taken


def report(database: Database, taken: list[Taken], options: argparse.Namespace) -> None:
    """Print the claims' times, and exit with an error if a job was lost or repeated."""
    paced_until_s = WARM_UP_S + options.seconds
    # The last claims before that moment already meet the crowd of the jobs that take no time.
    times_ms = [1e3 * claim.took_s for claim in taken if WARM_UP_S < claim.at_s < paced_until_s - 0.5]
    crowd = f"{options.workers} workers, {options.jobs:,} jobs queued"
    alone(
        [
            (f"A claim with {crowd}, median", np.median(times_ms), "ms", 50),
            (f"The same, P99 of {len(times_ms)}", np.percentile(times_ms, 99), "ms", 50),
        ]
    )
    processor_ms = 1e3 * np.median([claim.processor_s for claim in taken if claim.at_s > WARM_UP_S])
    print(f"A claim took {processor_ms:.0f} ms of its worker's processor time.")
    with database.read() as session:
        done = session.scalar(select(func.count()).where(Job.state == State.SUCCEEDED, Job.attempt == 1))
        unfinished = session.scalar(select(func.count()).where(Experiment.state != State.SUCCEEDED))
    repeated = sum(count - 1 for count in Counter(claim.job_id for claim in taken).values())
    lost = (options.jobs if options.drain else len(taken)) - done
    print(f"{done:,} jobs finished at their first attempt; {lost} were lost and {repeated} repeated.")
    rushed = [claim for claim in taken if claim.at_s > paced_until_s]
    if rushed:
        per_s = len(rushed) / (max(claim.at_s for claim in rushed) - paced_until_s)
        median_ms = 1e3 * np.median([claim.took_s for claim in rushed])
        print(
            f"With jobs that take no time, {per_s:.0f} ended each second, and the median claim took {median_ms:.0f} ms."
        )
    if lost or repeated or (options.drain and unfinished):
        sys.exit("The queue is wrong.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--job-seconds", type=float, default=5)
    parser.add_argument("--drain", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres(free_port()) as (_, url),
        redis_process(port, scratch),
    ):
        settings = Settings(
            home=Path(scratch, "home"),
            database_url=f"{url}/postgres",
            broker_url=f"redis://127.0.0.1:{port}/0",
        )
        database = open_database(settings)
        fill_queue(database, options.jobs)
        Reconciler(database, Broker(settings), settings.lease_s).reconcile()
        taken = run_workers(database, options)
        report(database, taken, options)


if __name__ == "__main__":
    main()
