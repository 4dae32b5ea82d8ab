"""Whatever had finished, whatever is lost and whichever code has changed, Resume drops no result."""

from hypothesis import given
from hypothesis import strategies as st

from pacact_engine.planning.carrying import carry_over
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.resolve import resolve

OLD = make_plan(resolve({"task": "contour", "methods": ["act", "pac-act", "pac-act-plus"], "seeds": [1, 2]}))
STAGES = sorted({job.stage for job in OLD.jobs.values()})


def replanned(stages, task_version):
    """Return the plan that a release makes in which these stages' code has changed."""
    ids, jobs = {None: None}, {}
    for job_id, job in OLD.jobs.items():
        changes = {"input": ids[job.input], "task_version": job.task_version + task_version}
        if job.stage in stages:
            changes["made_with"] = job.made_with | {"source": "new"}
        new = StageJob.model_validate(job.model_dump() | changes)
        ids[job_id] = new.id
        jobs[new.id] = new
    runs = [
        run.model_copy(update={"jobs": {role: ids[key] for role, key in run.jobs.items()}})
        for run in OLD.runs
    ]
    return Plan(jobs=jobs, runs=runs)


@given(
    unfinished=st.sets(st.sampled_from(list(OLD.jobs)), max_size=3),
    damaged=st.sets(st.sampled_from(list(OLD.jobs)), max_size=2),
    stages=st.sets(st.sampled_from(STAGES)),
    task_version=st.sampled_from([0, 0, 0, 1]),
)
def test_resume_keeps_every_result_and_runs_only_todays_code(unfinished, damaged, stages, task_version):
    finished = [key for key in OLD.jobs if not unfinished & {job.id for job in OLD.chain(key)}]
    releases = {key: "0.1.0" for key in finished if key not in damaged}
    fresh = replanned(stages, task_version)
    plan = carry_over(OLD, fresh, releases)

    runs = {(run.variant, run.seed): run for run in plan.runs}
    assert len(runs) == len(plan.runs) and set(runs) >= {(run.variant, run.seed) for run in fresh.runs}
    assert {run.last_job for run in OLD.runs} & set(releases) <= {run.last_job for run in plan.runs}
    order = [None, *plan.jobs]
    for job_id, job in plan.jobs.items():
        assert job.id == job_id and order.index(job.input) < order.index(job_id)
        assert len({source.task_version for source in plan.chain(job_id)}) == 1
        if job_id not in releases and job_id not in plan.retired:
            assert (job.made_with["source"] == "new") == (job.stage in stages)
    for run in plan.runs:
        if run.starts_from:
            assert runs[run.starts_from, run.seed].checkpoint_job == run.jobs["pretrain"]
    if not (damaged or task_version):
        assert set(finished) <= set(plan.jobs) and len(plan.jobs) == len(OLD.jobs)
    if not (stages or task_version):
        assert plan == OLD

    # Once all that has run, resuming again changes nothing.
    whole = {key: "0.2.0" for key in plan.jobs if key not in plan.retired} | releases
    assert carry_over(plan, fresh, whole) == plan
