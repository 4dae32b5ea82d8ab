"""Filling a home with made-up experiments, to time the pages without training."""

from pathlib import Path
from typing import Any

from sqlalchemy import insert

from pacact_backend.db.database import Database
from pacact_backend.db.models import Experiment
from pacact_backend.experiments.service import new_experiment
from pacact_backend.jobs import files, lifecycle, metrics
from pacact_engine.core.files import write_json
from pacact_engine.core.layout import RESULT
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.resolve import resolve
from tests.made_up import write_result

_CURVES = (
    "imitation/l1",
    "validation/success",
    "validation/steps",
    "training/success",
    "reward/time",
    "ppo/kl",
)


def add_experiment(database: Database, home: Path, points: int = 0, **raw: Any) -> tuple[int, list[str]]:
    """Finished, with episodes of about 200 steps. Returns its id and its jobs'."""
    spec = resolve({"task": "contour", "methods": ["act", "pac-act"], **raw})
    plan = make_plan(spec, salt=repr(raw))
    with database.write() as session:
        for key, job in plan.jobs.items():
            result = write_result(job, folder := files.attempt_folder(home, key, 1), 40, 200)
            write_json(folder / RESULT, result)
            lifecycle.adopt(session, key, job, result)
            rows = [{"step": step, "values": dict.fromkeys(_CURVES, step % 97)} for step in range(points)]
            metrics.append(session, key, rows if job.seed else [])
        lifecycle.start(session, experiment := new_experiment(session, spec, 1, "", None), plan)
    return experiment.id, list(plan.jobs)


def copy_experiment(database: Database, number: int, times: int) -> None:
    with database.write() as session:
        first = session.get_one(Experiment, number)
        row = {
            column.name: getattr(first, column.name)
            for column in Experiment.__table__.columns
            if column.name != "id"
        }
        session.execute(insert(Experiment), [row | {"name": f"run {index}"} for index in range(times)])
