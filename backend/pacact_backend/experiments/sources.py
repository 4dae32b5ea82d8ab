"""What an experiment was made from: the one that it clones or extends, and the checkpoints that it starts from."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, ExperimentJob, Job
from pacact_backend.experiments.schemas import Source, SourceKind
from pacact_engine.planning.plan import IMPORTS
from pacact_engine.spec.experiment import Spec


def of_experiment(kind: SourceKind, experiment: Experiment) -> Source:
    """Name an experiment as a source."""
    return Source(kind=kind, experiment=experiment.id, name=experiment.name)


def of_checkpoints(session: Session, spec: Spec) -> list[Source]:
    """Name where the checkpoints of a spec come from: an import, or the first experiment that has the job."""
    job_ids = {job_id for method in spec.methods for job_id in method.checkpoint.values()}
    if not job_ids:
        return []
    imports = session.scalars(select(Job).where(Job.id.in_(job_ids), Job.stage.in_(IMPORTS))).all()
    firsts = (
        select(func.min(ExperimentJob.experiment_id))
        .where(ExperimentJob.job_id.in_(job_ids - {job.id for job in imports}))
        .group_by(ExperimentJob.job_id)
    )
    experiments = session.scalars(select(Experiment).where(Experiment.id.in_(firsts)).order_by(Experiment.id))
    return [
        *(of_experiment("checkpoint", experiment) for experiment in experiments),
        *(Source(kind="import", name=job.description["arguments"]["name"]) for job in imports),
    ]


def recorded(session: Session, spec: Spec, source: Source | None) -> list[Source]:
    """Return what to store with a new experiment. An extension's checkpoints are those of its source."""
    if source is None:
        return of_checkpoints(session, spec)
    if source.kind == "extension":
        return [source]
    return [source, *of_checkpoints(session, spec)]


def shown(session: Session, experiment: Experiment) -> list[Source]:
    """Return an experiment's sources, and mark those that have been deleted since."""
    sources = [Source.model_validate(stored) for stored in experiment.sources]
    for source in sources:
        source.deleted = source.experiment is not None and session.get(Experiment, source.experiment) is None
    return sources
