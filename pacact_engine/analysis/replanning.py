"""How often a tested policy replanned. Two policies that differ in this differ in more than their weights."""

from pacact_engine.planning.plan import RUN_SETTINGS, Plan
from pacact_engine.spec.catalog import ALGORITHMS, POLICIES


def replan_steps(plan: Plan, job_id: str) -> int | None:
    """Return the actions executed from each chunk in a job. An imported checkpoint or a server may not say."""
    steps = None
    for job in plan.chain(job_id):
        if job.stage == "pretrain" and job.policy and job.policy in POLICIES:
            steps = job.settings.get(POLICIES[job.policy].settings.group, {}).get("replan_steps")
        steps = job.arguments.get(RUN_SETTINGS, {}).get("replan_steps", steps)
        if (
            job.algorithm
            and job.algorithm in ALGORITHMS
            and (path := ALGORITHMS[job.algorithm].executed_steps)
        ):
            group, _, key = path.partition(".")
            steps = job.settings[group][key]
    return steps
