"""Which follow-ups of an experiment can succeed, so that its page offers no others.

Live pages ask on every poll, so this reads only the plan and the installed descriptors.
"""

from pacact_engine.planning.plan import IMPORTS, Plan, StageJob
from pacact_engine.spec.catalog import METHODS, POLICIES, STAGES
from pacact_engine.spec.experiment import MAX_METHODS
from pacact_engine.spec.resolve import methods_able
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import TASKS


def can_follow(task: str, plan: Plan) -> bool:
    """Return whether the experiment's methods are installed, and its checkpoints serve on today's task."""
    if task == OFFLINE or task not in TASKS:
        return False
    made_here = [job for job in plan.jobs.values() if job.stage not in IMPORTS]
    is_usable = all(TASKS[task].can_use(job.task_version, job.observes_true_state) for job in made_here)
    return is_usable and all(run.method in METHODS for run in plan.runs)


def can_extend(task: str, plan: Plan) -> bool:
    """Return whether Extend has policies to carry on, and no more than one spec holds."""
    if not can_follow(task, plan):
        return False
    labels = {run.variant for run in plan.runs if run.starts_from and _is_extensible(run.method)}
    return 0 < len(labels) <= MAX_METHODS


def _is_extensible(method: str) -> bool:
    algorithms = METHODS[method].algorithms
    return bool(algorithms) and algorithms[-1].extension is not None


def can_retest(job: StageJob) -> bool:
    """Return whether the job makes a checkpoint of a policy that is installed."""
    return STAGES[job.stage].trains and job.policy in POLICIES


def posttrain_method(task: str, job: StageJob) -> str | None:
    """Return the first method that can post-train the job's checkpoint on this task, if any can."""
    if not can_retest(job):
        return None
    for name in methods_able(task):
        method = METHODS.get(name)
        if (
            method
            and method.policy == job.policy
            and any(step.stage == "posttrain" for step in method.algorithms)
        ):
            return name
    return None
