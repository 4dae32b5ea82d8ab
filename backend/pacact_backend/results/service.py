"""An experiment's outputs, from the database and the home folder."""

import json
import threading
from collections import OrderedDict
from collections.abc import Iterator

from pacact_backend.db.models import State
from pacact_backend.experiments.service import find
from pacact_backend.experiments.views import plan_and_jobs
from pacact_backend.jobs import files, metrics
from pacact_backend.web.dependencies import Parts
from pacact_backend.web.downloads import Entry, folder_entries
from pacact_engine.analysis.comparison import Comparison, compare
from pacact_engine.analysis.outputs import JOBS, Curve, Outputs

_CACHED_COMPARISONS = 64
_cache: OrderedDict[str, dict[str, Comparison]] = OrderedDict()
_cache_lock = threading.Lock()


def load_outputs(parts: Parts, experiment_id: int) -> Outputs:
    def curves(job_id: str) -> dict[str, Curve]:
        with parts.database.read() as session:
            return metrics.read(session, job_id)

    with parts.database.read() as session:
        experiment = find(session, experiment_id)
        plan, jobs = plan_and_jobs(session, experiment)
        finished = [job for job in jobs if job.state == State.SUCCEEDED]
        results = {job.id: job.result or {} for job in finished}
        folders = {job.id: files.attempt_folder(parts.settings.home, job.id, job.attempt) for job in finished}
        return Outputs(experiment.spec, plan, results, folders, curves)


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


def archive_entries(outputs: Outputs) -> Iterator[Entry]:
    """The layout of a `pacact run` folder, without the dataset, so the paths in the summary lead somewhere."""
    yield "spec.json", json.dumps(outputs.spec, indent=2).encode()
    yield "summary.json", json.dumps(outputs.summary(), indent=2).encode()
    for job_id, folder in outputs.folders.items():
        if outputs.plan.jobs[job_id].stage != "collect":
            yield from folder_entries(folder, f"{JOBS}/{job_id}")
