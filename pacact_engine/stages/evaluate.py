"""Evaluate: run the test episodes once on the chosen checkpoint, and keep every step."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacact_engine.analysis.episodes import Episodes, summarise
from pacact_engine.core.files import write_table
from pacact_engine.core.layout import LATENCY, SCRATCH, table_name
from pacact_engine.evaluation.latency import inference_figures
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.evaluation.subjects import open_subject
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.fact.forecasts import Forecaster
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import make_task

_BATCH = 50


def _join(context: Context, recording: str, batches: int) -> Episodes:
    """One table of each kind, from the batches' parts."""
    columns, parts = {}, context.folder / SCRATCH
    for table in ("episodes", "steps", "poses", "forecasts"):
        name = table_name(recording, table)
        if (parts / f"0-{name}").exists():
            whole = pa.concat_tables(pq.read_table(parts / f"{number}-{name}") for number in range(batches))
            write_table(context.folder / name, whole)
            columns[table] = {column: whole[column].to_numpy() for column in whole.column_names}
    return Episodes(**columns)


def run(job: StageJob, context: Context) -> dict[str, Any]:
    settings, info, subject = job.recipe.evaluation, TASKS[job.task], open_subject(job, context)
    seeds = settings.first_seed + np.arange(settings.episodes)
    batches = np.split(seeds, range(_BATCH, len(seeds), _BATCH))
    done = (context.restore() or {"done": 0})["done"]
    total = len(seeds) * len(settings.conditions)
    rows = []
    for index, condition in enumerate(settings.conditions):
        task = make_task(job.task, len(batches[0]), job.recipe, condition, tip_history=subject.tip_history)
        for number, batch in enumerate(batches):
            if index * len(seeds) + number * _BATCH < done:
                continue
            with subject.driver(batch) as driver:
                raw = run_protocols(task, driver, batch, settings.protocols, info.horizon, context.tick)
            for protocol, recorded in raw.items():
                tables = {name: table for name, table in vars(recorded).items() if table}
                if isinstance(driver, Forecaster) and protocol == "completion":
                    tables["forecasts"] = driver.table()
                for name, table in tables.items():
                    write_table(
                        context.folder / SCRATCH / table_name(f"{number}-{protocol}-{index}", name), table
                    )
            done += len(batch)
            context.progress(done, total, lambda: {"done": done})  # noqa: B023 (called at once)
        for protocol in settings.protocols:
            row = summarise(_join(context, f"{protocol}-{index}", len(batches)), info.force_limits)
            context.log(f"{condition.name}, {protocol}: {row['successes']}/{row['episodes']} succeeded")
            rows.append({"protocol": protocol, "condition": condition.name, "condition_index": index, **row})
    first = np.arange(1)
    task.reset(first, seeds[first])
    latency_ms = subject.latency_ms(task.observe(first))
    write_table(context.folder / LATENCY, {"latency_ms": latency_ms})
    return {"rows": rows, "inference": inference_figures(subject.policy, latency_ms, info.control_hz)}
