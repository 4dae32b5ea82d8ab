"""An experiment's outputs, from the database and the store."""

import fnmatch
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Text, cast, select

from pacact_backend.db.database import Database
from pacact_backend.db.models import Experiment, ExperimentJob, Job, JobManifest, State
from pacact_backend.experiments.plans import memory_key, plan_of
from pacact_backend.experiments.recent import Recent
from pacact_backend.jobs import damage, metrics, packing
from pacact_backend.results.schemas import Verdict
from pacact_backend.trials import reading as trials
from pacact_backend.web.dependencies import Parts, found
from pacact_backend.web.downloads import Entry
from pacact_engine.analysis.merging import merged
from pacact_engine.analysis.outputs import Curve, Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.replay import Recording
from pacact_engine.core.layout import PLAN, SPEC, SUMMARY, VALIDATION, table_name
from pacact_engine.spec.catalog import STAGES

_KEPT_ROWS = 20_000
_RESULTS_PER_QUERY = 32
"""On SQLite a process's readers take turns, so each query stays short."""


@dataclass
class Loaded:
    """An experiment's outputs, which are kept until another of its jobs finishes or its real trials change."""

    experiment_id: int
    outputs: Outputs
    versions: dict[str, tuple[int, str]]
    """The attempt and state of each job that has a result. While they hold, so does the result."""
    trial_versions: dict[str, tuple[int, int]]
    overviews: dict[int, Any] = field(default_factory=dict)
    """The pages of results that have been made from them."""
    verdict: Verdict | None = None
    """Once it has been asked for."""


_loaded: Recent[Loaded] = Recent(_KEPT_ROWS)


def _curves(database: Database, job_id: str) -> dict[str, Curve]:
    with database.read() as session:
        return metrics.read(session, job_id)


def _results(database: Database, job_ids: list[str]) -> dict[str, dict[str, Any]]:
    results: dict[str, dict[str, Any]] = {}
    for start in range(0, len(job_ids), _RESULTS_PER_QUERY):
        batch = job_ids[start : start + _RESULTS_PER_QUERY]
        with database.read() as session:
            texts = session.execute(select(Job.id, cast(Job.result, Text)).where(Job.id.in_(batch))).all()
        results |= {job_id: json.loads(text or "null") or {} for job_id, text in texts}
    return results


def _first_episode_tables(results: dict[str, dict[str, Any]], folders: dict[str, Path]) -> Iterator[Path]:
    """Yield the tables that an experiment's page reads of each test: the episodes of its first condition."""
    for job_id, result in results.items():
        for row in result.get("rows", ()):
            if row["condition_index"] == 0:
                yield folders[job_id] / table_name(f"{row['protocol']}-0", "episodes")


def load(parts: Parts, experiment_id: int, without_damaged: bool = False) -> Loaded:
    """Return what an experiment has produced. Only the results that are new since the last call are read.

    A damaged test is an error, or with `without_damaged` is left out.
    """
    # A job that is being made again has a manifest, and keeps its result meanwhile.
    finished = (
        select(Job.id, Job.attempt, Job.state)
        .join(ExperimentJob)
        .outerjoin(JobManifest)
        .where(ExperimentJob.experiment_id == experiment_id)
        .where((Job.state == State.SUCCEEDED) | JobManifest.job_id.is_not(None))
    )
    with parts.database.read() as session:
        experiment = found(session, Experiment, experiment_id)
        key = memory_key(session, experiment), parts.database
        plan = plan_of(session, experiment)
        left_out = damage.damaged_tests(session, plan, refuse=not without_damaged)
        versions = {
            job_id: (attempt, state)
            for job_id, attempt, state in session.execute(finished)
            if job_id in plan.jobs and job_id not in left_out
        }
        trial_versions = trials.versions(session, experiment_id)
        kept = _loaded.get(key)
        if (
            kept
            and kept.outputs.plan is plan
            and (kept.versions, kept.trial_versions) == (versions, trial_versions)
        ):
            return kept
        spec = experiment.spec
    results = {}
    if kept:
        results = {
            job_id: kept.outputs.results[job_id] for job_id, _ in kept.versions.items() & versions.items()
        }
    new_results = _results(parts.database, [job_id for job_id in versions if job_id not in results])
    results |= new_results
    store = parts.database.store
    folders = {
        job_id: store.folder(job_id, versions[job_id][0]) for job_id in plan.jobs if job_id in versions
    }
    tried = {job_id: plan.jobs[job_id] for job_id in trial_versions if job_id in plan.jobs}
    real = trials.real_trials(parts.database, tried)
    outputs = Outputs(spec, plan, results, folders, partial(_curves, parts.database), store.fetch, real)
    store.prefetch(_first_episode_tables(new_results, folders))
    loaded = Loaded(experiment_id, outputs, versions, trial_versions)
    rows = sum(len(result.get("rows", ())) for result in results.values())
    _loaded.put(key, loaded, weight=len(plan.jobs) + rows)
    return loaded


def load_outputs(parts: Parts, experiment_id: int, without_damaged: bool = False) -> Outputs:
    """Return an experiment's outputs. Requests share them, so they are not to be changed."""
    return load(parts, experiment_id, without_damaged).outputs


def load_selection(parts: Parts, experiment_ids: Iterable[int]) -> Outputs:
    """Return several experiments' outputs as one."""
    return merged({number: load_outputs(parts, number) for number in experiment_ids})


def validations(parts: Parts, outputs: Outputs, seed: int | None) -> Iterator[Recording]:
    """Yield every validation that the training jobs of one seed have stored so far."""
    plan, colours = outputs.plan, variant_colours(outputs.plan)
    seed = plan.runs[0].seed if seed is None else seed
    variants: dict[str, str] = {}
    for run in plan.runs:
        for job_id in run.jobs.values():
            if run.seed == seed and plan.jobs[job_id].stage != "evaluate":
                variants.setdefault(job_id, run.variant)
    with parts.database.read() as session:
        started = select(Job.id, Job.attempt).where(Job.id.in_(variants), Job.attempt > 0)
        attempts = dict(session.execute(started).all())
    store = parts.database.store
    for job_id, variant in variants.items():
        if job_id not in attempts:
            continue
        folder = store.folder(job_id, attempts[job_id])
        names = fnmatch.filter(store.glance(folder), table_name(f"{VALIDATION}-*", "episodes"))
        for step in sorted(int(name.split("-")[1]) for name in names):
            label = f"{STAGES[plan.jobs[job_id].stage].title} {variant} at {step:,}"
            yield Recording(
                label, colours[variant], job_id, folder, f"{VALIDATION}-{step}", fetch=store.fetch
            )


def archive_entries(parts: Parts, outputs: Outputs) -> Iterator[Entry]:
    """The layout of a `pacact run` folder, without the dataset, so the paths in the summary lead somewhere."""
    for name, value in (
        (SPEC, outputs.spec),
        (PLAN, outputs.plan.model_dump()),
        (SUMMARY, outputs.summary()),
    ):
        yield name, json.dumps(value, indent=2).encode()
    yield from packing.run_entries(parts.database, outputs.plan, outputs.folders)
