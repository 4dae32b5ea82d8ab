"""How long the new jobs of a plan will take, judging by how long such jobs have taken on this server."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, ExperimentJob, Job, State
from pacact_backend.experiments.schemas import Estimate
from pacact_engine.planning.cost import nominal_seconds
from pacact_engine.planning.plan import StageJob
from pacact_engine.spec.experiment import Spec

_RECENT_EXPERIMENTS = 10
_MEASURED_SHARE = 0.8
"""An estimate counts as measured if this much of its nominal time is in stages that have run here before."""


def _slowness_by_stage(session: Session, spec: Spec) -> dict[str, float]:
    """Return the median of real over nominal time, in recent experiments of this task, preset and device."""
    recent = (
        select(Experiment.id)
        .where(Experiment.task == spec.task, Experiment.preset == spec.preset)
        .where(Experiment.needs_gpu == (spec.device == "gpu"), Experiment.state == State.SUCCEEDED)
        .order_by(Experiment.id.desc())
        .limit(_RECENT_EXPERIMENTS)
    )
    theirs = select(ExperimentJob.job_id).where(ExperimentJob.experiment_id.in_(recent))
    timed = select(Job.stage, Job.spent_s, Job.nominal_s).where(
        Job.id.in_(theirs),
        Job.spent_s > 0,
        Job.worker != "uploaded",  # That was timed on another machine.
    )
    ratios = defaultdict(list)
    for stage, spent_s, nominal_s in session.execute(timed):
        ratios[stage].append(spent_s / nominal_s)
    return {stage: median(values) for stage, values in ratios.items()}


def estimate(session: Session, spec: Spec, jobs: Sequence[StageJob]) -> Estimate:
    """Estimate the time that these jobs of the spec take, one at a time."""
    slowness = _slowness_by_stage(session, spec)
    nominal = [(job.stage, nominal_seconds(job)) for job in jobs]
    total_s = sum(seconds for _, seconds in nominal)
    measured_s = sum(seconds for stage, seconds in nominal if stage in slowness)
    return Estimate(
        seconds=sum(seconds * slowness.get(stage, 1) for stage, seconds in nominal),
        measured=measured_s >= _MEASURED_SHARE * total_s,
    )
