"""From an uploaded run to an experiment, which later uploads of the run, and of its other shards, join."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.locks import arriving
from pacact_backend.db.models import ACTIVE, Experiment, ExperimentJob, Job, State, Tag
from pacact_backend.experiments.service import new_experiment
from pacact_backend.imports.schemas import Uploaded
from pacact_backend.jobs import attempts, lifecycle, manifests, metrics
from pacact_backend.jobs.credit import credit
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import write_json
from pacact_engine.core.layout import JOB, MANIFEST, POLICY, RESULT, table_name
from pacact_engine.interop.importing.finding import Found
from pacact_engine.interop.importing.runs import UploadedRun
from pacact_engine.policies.lerobot_config import WEIGHTS
from pacact_engine.runtime.manifest import Manifest, take_manifest, write_manifest
from pacact_engine.runtime.store import damage_in
from pacact_engine.runtime.uploaded import read_whole_run

_WEIGHTS = f"{POLICY}/{WEIGHTS}"


class _Place(NamedTuple):
    """An experiment that an upload could join or become."""

    key: str
    run: UploadedRun
    """With the job ids that it has there."""
    experiment_id: int | None
    obstacle: str | None
    """Why the upload cannot go there."""


def _refuse_altered_weights(folder: Path, stage: str) -> None:
    """The upload gets a new manifest, which would vouch for weights that its own shows to be damaged."""
    if (folder / MANIFEST).exists() and (problem := damage_in(folder, stage).get(_WEIGHTS)):
        raise PacactError(f"{JOBS}/{folder.name}/{_WEIGHTS} {problem}. Run `pacact run` again first")


def _work_hashes(manifest: Manifest) -> dict[str, str]:
    """Return what tells one making of a job from another: its weights and its episodes, but not its timings."""
    episodes = table_name("", "episodes")
    return {
        name: file.sha256 for name, file in manifest.items() if name == _WEIGHTS or name.endswith(episodes)
    }


def _lacking(session: Session, job_ids: Collection[str]) -> set[str]:
    """Return those of the jobs that have never finished here."""
    finished = session.execute(select(Job.id, Job.result).where(Job.id.in_(job_ids)))
    return set(job_ids) - {job_id for job_id, result in finished if result is not None}


def _follows_uploads(session: Session, experiment: Experiment, run: UploadedRun) -> bool:
    """Return whether the experiment is as uploads have left it. Resuming it gives it other jobs."""
    job_ids = session.scalars(
        select(ExperimentJob.job_id).where(ExperimentJob.experiment_id == experiment.id)
    )
    return experiment.state not in ACTIVE and set(job_ids) == set(run.plan.jobs)


def _look_at(
    database: Database, uploaded: UploadedRun, key: str, hashes: dict[Path, dict[str, str]]
) -> _Place:
    run = uploaded.rekeyed(key)
    obstacle = None
    with database.read() as session:
        experiment = session.scalar(select(Experiment).where(Experiment.submission == key))
        if experiment and _lacking(session, run.results) and not _follows_uploads(session, experiment, run):
            obstacle = "has been resumed on the server"
        for stored in manifests.load(session, run.results):
            if stored.manifest and _work_hashes(stored.manifest) != hashes[run.folders[stored.job_id]]:
                obstacle = f"holds another outcome of {run.plan.describe(stored.job_id)!r}"
        return _Place(key, run, experiment.id if experiment else None, obstacle)


def _choose(places: list[_Place]) -> tuple[_Place, str]:
    """Return the place for the upload, and the sentence that says why it is not the widest one, if need be."""
    usable = [place for place in places if not place.obstacle] or places[-1:]
    chosen = next((place for place in usable if place.experiment_id), usable[0])
    passed = next((place for place in places if place.obstacle and place.experiment_id), chosen)
    if passed is chosen:
        return chosen, ""
    return chosen, f"It is kept apart from experiment {passed.experiment_id}, which {passed.obstacle}."


def _record(
    database: Database, session: Session, place: _Place, damaged: Collection[str], user_id: int
) -> Experiment:
    """Record the jobs whose files have been put into the store, and bring the experiment up to date."""
    run = place.run
    for job in session.scalars(select(Job).where(Job.id.in_(damaged), Job.state == State.SUCCEEDED)):
        attempts.store_output(database, session, job)
    experiment = session.scalar(select(Experiment).where(Experiment.submission == place.key))
    if experiment and (experiment.state == State.SUCCEEDED or not _follows_uploads(session, experiment, run)):
        return experiment
    if not experiment:
        experiment = new_experiment(session, run.spec, user_id, "", place.key)
        experiment.tags = [Tag(name="uploaded")]

    lacking = _lacking(session, run.plan.jobs)
    adopted = []
    for job_id, planned in run.plan.jobs.items():
        if job_id not in lacking:
            continue
        if job_id in run.results:
            adopted.append(lifecycle.adopt(session, job_id, planned, run.results[job_id]))
        elif job_id in run.metrics or not session.get(Job, job_id):
            lifecycle.await_upload(session, job_id, planned, run.errors.get(job_id))
        if job_id in run.metrics:
            metrics.clear(session, job_id)
            metrics.append(session, job_id, run.metrics[job_id])
    if adopted:
        experiment.archived = False
    lifecycle.follow_upload(session, experiment, run.plan)
    for job in adopted:
        attempts.store_output(database, session, job)
        credit(job, experiment)
        job.run_by = user_id
    return experiment


def adopt(database: Database, found: Found, user_id: int) -> Uploaded:
    """Check an uploaded run, and add what is new in it to its experiment. Nothing that is whole is replaced."""
    uploaded = read_whole_run(found)
    for job_id, folder in uploaded.folders.items():
        _refuse_altered_weights(folder, uploaded.plan.jobs[job_id].stage)
    hashes = {folder: _work_hashes(take_manifest(folder)) for folder in uploaded.folders.values()}
    with arriving(database):
        place, remark = _choose([_look_at(database, uploaded, key, hashes) for key in uploaded.keys])
        run = place.run
        for job_id, folder in run.folders.items():
            write_json(folder / JOB, run.plan.jobs[job_id].model_dump(mode="json"))
            write_json(folder / RESULT, run.results[job_id])
            write_manifest(folder)
        damaged = manifests.check(database, run.folders)
        attempts.put_adopted(database, run.folders, damaged)
        with database.write() as session:
            experiment = _record(database, session, place, damaged, user_id)
    note = " ".join(filter(None, [remark, experiment.error]))
    return Uploaded(kind="run", id=str(experiment.id), url=f"/experiments/{experiment.id}", note=note or None)
