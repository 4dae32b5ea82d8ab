import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from pacact_backend.db.models import Experiment, ExperimentJob, Job
from pacact_backend.experiments import service, views
from pacact_backend.jobs import dispatch, fair_share, lifecycle, workers
from pacact_backend.jobs.broker import Broker
from pacact_backend.jobs.lifecycle import Outcome
from pacact_engine.spec.resolve import resolve
from tests.people import person

ROW = {
    "protocol": "completion",
    "episodes": 4,
    "readings": 800,
    "simulator_faults": 0,
    "policy_faults": 0,
    "successes": 3,
    "mean_steps": 200.0,
    "max_peak_force_n": 20.0,
}
DONE = Outcome("succeeded", {"rows": [ROW]})


class Lab:
    def __init__(self, database):
        self.database = database

    def submit(self, user_id=1, **raw):
        return service.submit(
            self.database, resolve({"task": "contour", "methods": ["act", "pac-act"], **raw}), user_id
        )

    def claim(self, lease_s=60, queues=("cpu",)):
        with self.database.write() as session:
            return lifecycle.claim(session, "worker", queues, lease_s)

    def finish(self, claim, outcome=DONE):
        with self.database.write() as session:
            if job := lifecycle.held(session, claim):
                lifecycle.finish(session, job, outcome)
            return bool(job)

    def drain(self):
        stages = []
        while claim := self.claim():
            stages.append(claim.description["stage"])
            self.finish(claim)
        return stages

    def expire(self):
        with self.database.write() as session:
            lifecycle.expire_leases(session)

    def get(self, table, key):
        with self.database.read() as session:
            return session.get(table, key)


@pytest.fixture
def lab(database):
    return Lab(database)


def test_jobs_run_in_order_and_the_experiment_follows(lab):
    experiment = lab.submit()
    assert lab.get(Experiment, experiment).state == "queued"
    claim = lab.claim()
    assert (lab.get(Experiment, experiment).state, lab.claim()) == ("running", None)
    lab.finish(claim)
    assert lab.drain() == ["pretrain", "evaluate", "posttrain", "evaluate"]
    finished = lab.get(Experiment, experiment)
    assert (finished.state, [line["success_percent"] for line in finished.headline]) == (
        "succeeded",
        [75, 75],
    )


def test_finished_work_is_reused_unless_the_user_says_otherwise(lab):
    lab.submit()
    lab.drain()
    assert lab.get(Experiment, lab.submit(name="again")).state == "succeeded"
    lab.submit(posttrain={"beta1": 3})
    assert lab.drain() == ["posttrain", "evaluate"]
    lab.submit(reuse=False)
    assert len(lab.drain()) == 5


def test_racing_submissions_and_workers_run_a_job_once(lab):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: lab.submit(), range(8)))) == 8
        assert len(list(filter(None, pool.map(lambda _: lab.claim(), range(8))))) == 1


def test_an_expired_lease_requeues_the_job_and_fences_the_old_worker(lab):
    lab.submit()
    old = lab.claim(lease_s=-1)
    lab.expire()
    new = lab.claim()
    lab.expire()
    assert (new.job_id, new.attempt) == (old.job_id, 2)
    assert (lab.finish(old), lab.finish(new), lab.finish(new)) == (False, True, False)


def test_a_stop_costs_no_retry_but_losses_end_in_a_plain_failure(lab):
    experiment = lab.submit()
    for outcome in [Outcome("stopped")] * 10 + [Outcome("lost", error="Killed.")] * 4:
        lab.finish(lab.claim(), outcome)
    assert lab.claim() is None
    assert lab.get(Experiment, experiment).error.startswith("Killed. The job was lost 4 times")


def test_a_failure_is_not_retried_spares_other_seeds_and_can_be_resumed(lab):
    experiment = lab.submit(seeds=[1, 2], methods=["act"])
    lab.finish(lab.claim())
    lab.finish(lab.claim(), Outcome("failed", error="Diverged"))
    assert lab.drain() == ["pretrain", "evaluate"]
    assert (lab.get(Experiment, experiment).state, lab.get(Experiment, experiment).error) == (
        "failed",
        "Diverged",
    )
    service.resume(lab.database, experiment)
    assert lab.drain() == ["pretrain", "evaluate"]
    assert (lab.get(Experiment, experiment).state, lab.get(Experiment, experiment).error) == (
        "succeeded",
        None,
    )


def test_a_shared_job_stops_only_when_no_experiment_needs_it(lab):
    one, other = lab.submit(), lab.submit(posttrain={"beta1": 3})
    claim = lab.claim()
    service.cancel(lab.database, one)
    assert not lab.get(Job, claim.job_id).stop_requested
    service.cancel(lab.database, other)
    assert lab.get(Job, claim.job_id).stop_requested
    service.resume(lab.database, other)
    lab.finish(claim, Outcome("stopped"))
    assert len(lab.drain()) == 5
    assert [lab.get(Experiment, key).state for key in (one, other)] == ["cancelled", "succeeded"]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_events_ends_with_every_job_done_exactly_once(lab, seed):
    rng, experiments, claims, succeeded = random.Random(seed), [lab.submit()], [], []
    for _ in range(80):
        match rng.choice(["submit", "cancel", "resume", "expire", *["claim", "finish"] * 3]):
            case "submit":
                experiments.append(
                    lab.submit(seeds=[rng.randrange(2)], posttrain={"beta1": rng.randrange(2)})
                )
            case "cancel" | "resume" as action:
                getattr(service, action)(lab.database, rng.choice(experiments))
            case "expire":
                lab.expire()
            case "claim":
                claims += filter(None, [lab.claim(rng.choice([-1, 60]))])
            case "finish" if claims:
                claim = claims.pop(rng.randrange(len(claims)))
                outcome = rng.choice([DONE, DONE, Outcome("stopped"), Outcome("lost"), Outcome("failed")])
                succeeded += [claim.job_id] * (lab.finish(claim, outcome) and outcome is DONE)
    for claim in claims:
        lab.finish(claim, Outcome("stopped"))
    remaining = len(lab.drain())
    for experiment in experiments:
        service.resume(lab.database, experiment)
    remaining += len(lab.drain())
    with lab.database.read() as session:
        assert set(session.scalars(select(Experiment.state))) == {"succeeded"}
        assert len(succeeded) + remaining == len(set(session.scalars(select(ExperimentJob.job_id))))


def test_a_queue_never_holds_more_messages_than_there_are_workers(lab, settings):
    def messages_after_dispatch():
        dispatch.dispatch(lab.database, broker)
        return broker.waiting("cpu")

    broker = Broker(settings)
    lab.submit(seeds=[1, 2, 3, 4, 5])
    assert [messages_after_dispatch(), messages_after_dispatch()] == [1, 1]
    with lab.database.write() as session:
        for name in ("one", "two", "three"):
            workers.announce(session, name, "CPU", 60)
    lab.finish(lab.claim())
    assert messages_after_dispatch() == 3
    broker.app.control.purge()
    assert messages_after_dispatch() == 0


def test_training_goes_to_the_gpu_queue_only_while_a_gpu_worker_is_alive(lab, settings):
    def announce(lease_s):
        with lab.database.write() as session:
            workers.announce(session, "gpu-box", "NVIDIA H100", lease_s)
        dispatch.dispatch(lab.database, Broker(settings))

    lab.submit()
    announce(60)
    lab.finish(lab.claim())
    announce(60)
    assert lab.claim() is None
    announce(0)
    assert lab.claim().description["stage"] == "pretrain"


def test_the_time_left_follows_the_speed_seen_so_far():
    def job(state, done, spent_s):
        return Job(state=state, done=done, total=10, spent_s=spent_s, nominal_s=1000)

    progress, left_s = views.estimate(
        [job("succeeded", 10, 2000), job("running", 5, 1000), job("waiting", 0, 0)]
    )
    assert (progress, left_s) == (0.5, pytest.approx(3000, rel=0.01))
    _, left_s = views.estimate([job("running", 5, 1000), job("running", 6, 1200), job("queued", 0, 0)])
    assert left_s == pytest.approx((1000 + 800 + 2000) / 2, rel=0.02)


def test_the_job_that_is_claimed_is_the_first_that_the_queue_lists(lab):
    """A claim finds it through an index, and the queue's page by ranking every job."""
    rng, held = random.Random(3), []
    for name in ("second", "third"):
        person(lab.database, name)
    with lab.database.write() as session:
        workers.announce(session, "gpu", "NVIDIA A10", 60)
    for number in range(6):
        seeds = rng.sample(range(8), 3)
        experiment = lab.submit(1 + number % 3, task="toy", methods=["act"], seeds=seeds)
        with lab.database.write() as session:
            lifecycle.prioritise(session, session.get_one(Experiment, experiment), rng.choice([0, 0, 1]))
    broker, queues, claims = Broker(lab.database.settings), ("gpu", "cpu"), 0
    while True:
        if rng.random() < 0.5:
            dispatch.dispatch(lab.database, broker)
        with lab.database.read() as session:
            listed = fair_share.turns(session, *lifecycle.claimable(queues))
        if listed:
            held.append(lab.claim(queues=queues))
            assert held[-1].job_id == listed[0].job_id
            claims += 1
        if not held:
            break
        if not listed or rng.random() < 0.6:
            lab.finish(held.pop(rng.randrange(len(held))))
    assert claims > 12
