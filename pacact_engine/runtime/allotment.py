"""How many threads each job of a `pacact run` gets.

Threads change the last bits of a result. So they follow from the plan and the machine, and never from timing.
"""

from collections.abc import Collection

from pacact_engine.planning.cost import nominal_seconds
from pacact_engine.planning.memory import expected_bytes
from pacact_engine.planning.plan import Plan
from pacact_engine.planning.shards import Shard
from pacact_engine.runtime.capacity import Machine, Pending, count_side_by_side


def _allot_in_order(plan: Plan, job_ids: list[str], machine: Machine) -> dict[str, int]:
    pending = {
        job_id: Pending(plan.jobs[job_id].input, nominal_seconds(plan.jobs[job_id])) for job_id in job_ids
    }
    threads: dict[str, int] = {}
    for job_id in job_ids:
        memory_bytes = expected_bytes(plan, plan.jobs[job_id])
        threads[job_id] = machine.threads_for(count_side_by_side(job_id, pending), memory_bytes)
        if threads[job_id] == machine.cores:
            # It runs alone, so whatever was started before it has ended when it does.
            pending = {key: job for key, job in pending.items() if key not in threads}
    return threads


def allot_threads(plan: Plan, shard: Shard, machine: Machine, provided: Collection[str]) -> dict[str, int]:
    """Return the threads of each of a shard's jobs, apart from those that another folder has `provided`.

    A job that several shards need gets what the first of them gives it, so it comes out the same in each.
    """
    own = [job_id for job_id in shard.job_ids(plan) if job_id not in provided]
    threads: dict[str, int] = {}
    for number in range(1, shard.number + 1):
        job_ids = [job_id for job_id in Shard(number, shard.count).job_ids(plan) if job_id not in provided]
        if set(job_ids) & (set(own) - set(threads)):
            threads = _allot_in_order(plan, job_ids, machine) | threads
    return {job_id: threads[job_id] for job_id in own}
