"""How a machine is divided among jobs, and a plan among shards."""

import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.planning.planner import make_plan
from pacact_engine.planning.shards import WHOLE, Shard
from pacact_engine.runtime.allotment import allot_threads
from pacact_engine.runtime.capacity import Capacity, Machine
from pacact_engine.spec.resolve import resolve

GB = 1e9


def plan_of(**changes):
    return make_plan(resolve({"task": "contour", "methods": ["act"], **changes}))


def threads_by_stage(plan, machine, shard=WHOLE, provided=()):
    by_stage = {}
    for job_id, threads in allot_threads(plan, shard, machine, provided).items():
        by_stage.setdefault(plan.jobs[job_id].stage, []).append(threads)
    return by_stage


def test_a_lone_job_gets_every_core():
    assert threads_by_stage(plan_of(), Machine(8, 64 * GB)) == {
        "collect": [8],
        "pretrain": [8],
        "evaluate": [8],
    }


def test_a_short_test_takes_no_cores_from_a_long_training():
    threads = threads_by_stage(plan_of(methods=["act", "pac-act"]), Machine(8, 64 * GB))
    assert (threads["pretrain"], threads["posttrain"], threads["evaluate"][-1]) == ([8], [8], 8)


@pytest.mark.parametrize(
    ("machine", "threads"),
    [
        (Machine(2, 64 * GB), 1),
        (Machine(16, 64 * GB), 4),
        (Machine(16, 64 * GB, job_limit=2), 8),
        (Machine(16, 2.9 * GB), 8),
        (Machine(16, 64 * GB, gpus=("0",)), 16),
        (Machine(16, 64 * GB, gpus=("0", "1")), 8),
        (Machine(16, 64 * GB, gpus=("0",), job_limit=4), 4),
    ],
)
def test_four_seeds_divide_the_cores_among_as_many_as_can_run(machine, threads):
    allotted = threads_by_stage(plan_of(seeds=[1, 2, 3, 4]), machine)
    assert (allotted["collect"], allotted["pretrain"]) == ([machine.cores], [threads] * 4)


def test_jobs_that_another_folder_provides_are_no_rivals():
    plan = plan_of(seeds=[1, 2])
    provided = plan.runs[0].jobs.values()
    assert threads_by_stage(plan, Machine(8, 64 * GB), provided=provided) == {
        "pretrain": [8],
        "evaluate": [8],
    }


def test_a_job_has_the_same_threads_in_every_shard_that_needs_it():
    plan = plan_of(methods=["act", "pac-act", "pac-act-plus"], seeds=[1, 2, 3], posttrain={"steps": 120_000})
    second, third = (allot_threads(plan, Shard(number, 4), Machine(8, 64 * GB), ()) for number in (2, 3))
    # The second shard has another training beside this one. The third, left to itself, would give it all eight.
    common = plan.runs[3].jobs["pretrain"]
    assert (second[common], third[common]) == (4, 4)


def test_cores_and_memory_are_never_overdrawn_unless_by_one_job():
    capacity = Capacity(Machine(4, 8 * GB))
    resumed = capacity.take(64, 100 * GB)
    assert (resumed.threads, capacity.take(1, GB)) == (4, None)
    capacity.give_back(resumed)
    first = capacity.take(3, 5 * GB)
    assert (capacity.take(2, GB), capacity.take(1, 4 * GB)) == (None, None)
    assert capacity.take(1, 3 * GB).variables == {"OMP_NUM_THREADS": "1"}
    capacity.give_back(first)
    assert capacity.take(2, GB)


@pytest.mark.parametrize(("job_limit", "expected"), [(None, ["4", "7"]), (4, ["4", "7", "4", "7"])])
def test_each_job_gets_the_gpu_with_the_fewest(job_limit, expected):
    capacity = Capacity(Machine(16, 64 * GB, ("4", "7"), job_limit))
    shares = list(iter(lambda: capacity.take(1, GB), None))
    assert [share.variables["CUDA_VISIBLE_DEVICES"] for share in shares] == expected
    capacity.give_back(shares[1])
    assert capacity.take(1, GB).gpu == "7"


@pytest.mark.parametrize("count", [1, 2, 3, 5, 12])
def test_shards_hold_each_test_once_with_all_that_it_needs(count):
    plan = plan_of(methods=["act", "pac-act", "fact"], seeds=[1, 2, 3])
    parts = [Shard(number, count).job_ids(plan) for number in range(1, count + 1)]
    tests = [[key for key in part if plan.jobs[key].stage == "evaluate"] for part in parts]
    assert sorted(key for part in tests for key in part) == sorted(run.last_job for run in plan.runs)
    assert max(map(len, tests)) - min(map(len, tests)) <= 1
    assert {key for part in parts for key in part} == set(plan.jobs)
    assert all(plan.jobs[key].input in (None, *part) for part in parts for key in part)


@pytest.mark.parametrize("text", ["0/8", "9/8", "2", "1/0", "-1/2", "a/b", "1/2/3", "/", ""])
def test_a_shard_that_does_not_exist_is_refused(text):
    with pytest.raises(PacactError, match="I from 1 to N"):
        Shard.parse(text)
