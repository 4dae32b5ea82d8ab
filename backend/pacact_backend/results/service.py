"""An experiment's outputs, from the database and the home folder."""

import json
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from sqlalchemy import select

from pacact_backend.db.models import Experiment, Job
from pacact_backend.experiments.views import plan_and_jobs
from pacact_backend.jobs import damage, files, metrics, packing
from pacact_backend.web.dependencies import Parts, found
from pacact_backend.web.downloads import Entry
from pacact_engine.analysis.comparison import Comparison, compare
from pacact_engine.analysis.merging import merged
from pacact_engine.analysis.outputs import JOBS, Curve, Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.replay import Recording
from pacact_engine.core.layout import DATASET, PLAN, SPEC, SUMMARY, VALIDATION, table_name
from pacact_engine.spec.catalog import STAGES

_CACHED_COMPARISONS = 64
_cache: OrderedDict[str, dict[str, Comparison]] = OrderedDict()
_cache_lock = threading.Lock()


def load_outputs(parts: Parts, experiment_id: int, without_damaged: bool = False) -> Outputs:
    """Return what has finished. A damaged test is an error, or with `without_damaged` is left out."""

    def curves(job_id: str) -> dict[str, Curve]:
        with parts.database.read() as session:
            return metrics.read(session, job_id)

    with parts.database.read() as session:
        experiment = found(session, Experiment, experiment_id)
        plan, jobs = plan_and_jobs(session, experiment)
        left_out = damage.damaged_tests(session, plan, refuse=not without_damaged)
        finished = [job for job in jobs if job.result is not None and job.id not in left_out]
        results = {job.id: job.result or {} for job in finished}
        folders = {job.id: files.attempt_folder(parts.settings.home, job.id, job.attempt) for job in finished}
        return Outputs(experiment.spec, plan, results, folders, curves)


def load_selection(parts: Parts, experiment_ids: Iterable[int]) -> Outputs:
    return merged({number: load_outputs(parts, number) for number in experiment_ids})


def validations(parts: Parts, outputs: Outputs, seed: int | None) -> list[Recording]:
    """Every validation that the training jobs of one seed have stored so far."""
    plan, colours = outputs.plan, variant_colours(outputs.plan)
    runs = [run for run in plan.runs if run.seed == (plan.runs[0].seed if seed is None else seed)]
    with parts.database.read() as session:
        attempts = dict(session.execute(select(Job.id, Job.attempt).where(Job.id.in_(plan.jobs))).all())
    recordings: dict[tuple[str, int], Recording] = {}
    for run, job_id in ((one, key) for one in runs for key in one.jobs.values()):
        folder = files.attempt_folder(parts.settings.home, job_id, attempts[job_id])
        for step in sorted(
            int(one.name.split("-")[1]) for one in folder.glob(table_name(f"{VALIDATION}-*", "episodes"))
        ):
            label = f"{STAGES[plan.jobs[job_id].stage].title} {run.variant} at {step:,}"
            recording = Recording(label, colours[run.variant], job_id, folder, f"{VALIDATION}-{step}")
            recordings.setdefault((job_id, step), recording)
    return list(recordings.values())


def comparisons(outputs: Outputs) -> dict[str, Comparison]:
    """By protocol. Cached, since live pages ask every two seconds and finished jobs never change."""
    key = json.dumps(outputs.rows)
    with _cache_lock:
        if key not in _cache:
            protocols = dict.fromkeys(row["protocol"] for row in outputs.rows)
            _cache[key] = {protocol: compare(outputs, protocol) for protocol in protocols}
            if len(_cache) > _CACHED_COMPARISONS:
                _cache.popitem(last=False)
        _cache.move_to_end(key)
        return _cache[key]


def archive_entries(parts: Parts, outputs: Outputs) -> Iterator[Entry]:
    """The layout of a `pacact run` folder, without the dataset, so the paths in the summary lead somewhere."""
    for name, value in (
        (SPEC, outputs.spec),
        (PLAN, outputs.plan.model_dump()),
        (SUMMARY, outputs.summary()),
    ):
        yield name, json.dumps(value, indent=2).encode()
    for job_id, folder in outputs.folders.items():
        listed = packing.job_files(parts.database, job_id, folder, packing.outside(DATASET))
        yield from ((f"{JOBS}/{job_id}/{name}", content) for name, content in listed.items())
