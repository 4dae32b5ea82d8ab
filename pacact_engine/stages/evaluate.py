"""Evaluate: run the test episodes once on the chosen checkpoint, and keep every step."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacact_engine.analysis.episodes import Episodes, summarise
from pacact_engine.context import Context
from pacact_engine.files import write_table
from pacact_engine.latency import inference_figures, time_calls
from pacact_engine.layout import LATENCY, POLICY, SCRATCH, table_name
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.policy import choose_device
from pacact_engine.protocols import run_protocols
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.plan import StageJob
from pacact_engine.tasks.base import make_task

_BATCH = 50
_TABLES = ("episodes", "steps", "poses")


def run(job: StageJob, context: Context) -> dict[str, Any]:
    assert context.input
    settings = job.recipe.evaluation
    policy = read_policy(context.input / POLICY, choose_device())
    seeds = settings.first_seed + np.arange(settings.episodes)
    batches = np.split(seeds, range(_BATCH, len(seeds), _BATCH))
    parts = context.folder / SCRATCH
    done = (context.restore() or {"done": 0})["done"]
    total = len(seeds) * len(settings.conditions)
    rows = []
    for index, condition in enumerate(settings.conditions):
        task = make_task(
            job.task, len(batches[0]), job.recipe, condition, tip_history=policy.config.tip_history
        )
        for number, batch in enumerate(batches):
            if index * len(seeds) + number * _BATCH < done:
                continue
            raw = run_protocols(
                task, policy, batch, settings.protocols, TASKS[job.task].horizon, context.tick
            )
            for protocol in settings.protocols:
                for table in _TABLES:
                    part = parts / table_name(f"{number}-{protocol}-{index}", table)
                    write_table(part, getattr(raw[protocol], table))
            done += len(batch)
            context.progress(done, total, lambda: {"done": done})  # noqa: B023 (called at once)
        for protocol in settings.protocols:
            columns = {}
            for table in _TABLES:
                name = table_name(f"{protocol}-{index}", table)
                whole = pa.concat_tables(
                    pq.read_table(parts / f"{number}-{name}") for number in range(len(batches))
                )
                write_table(context.folder / name, whole)
                columns[table] = {column: whole[column].to_numpy() for column in whole.column_names}
            row = summarise(Episodes(**columns))
            context.log(f"{condition.name}, {protocol}: {row['successes']}/{row['episodes']} succeeded")
            rows.append({"protocol": protocol, "condition": condition.name, "condition_index": index, **row})
    first = np.arange(1)
    task.reset(first, seeds[first])
    latency_ms = time_calls(policy, task.observe(first))
    write_table(context.folder / LATENCY, {"latency_ms": latency_ms})
    return {
        "rows": rows,
        "inference": inference_figures(policy, latency_ms, TASKS[job.task].control_hz),
    }
