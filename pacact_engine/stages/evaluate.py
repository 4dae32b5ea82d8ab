"""Evaluate: run the test episodes once on the chosen checkpoint, and keep every step."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacact_engine.analysis.episodes import POLICY_FAULT, Episodes, summarise
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.core.files import write_table
from pacact_engine.core.layout import LATENCY, SCRATCH, table_name
from pacact_engine.evaluation.evaluated import Evaluated, open_evaluated
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.building import check_declared, make_task

_BATCH = 50


def _play(
    job: StageJob, context: Context, task: Task, evaluated: Evaluated, seeds: Array
) -> dict[str, dict[str, Any]]:
    """Return one batch's tables, by protocol and by name."""
    info, protocols = TASKS[job.task], job.recipe.evaluation.protocols
    with evaluated.driver(seeds) as driver:
        recorded = run_protocols(task, info, driver, seeds, protocols, info.horizon, context.tick)
    if all((raw.episodes["end_reason"] == POLICY_FAULT).all() for raw in recorded.values()):
        cause = driver.faults[0] if driver.faults else "its actions hold NaN or infinity"
        raise PacactError(f"The policy played none of {len(seeds)} test episodes to its end: {cause}")
    tables = {
        protocol: {name: table for name, table in vars(raw).items() if table}
        for protocol, raw in recorded.items()
    }
    if "completion" in tables:
        tables["completion"] |= driver.tables()
    return tables


def _join(context: Context, recording: str, batches: int) -> Episodes:
    """Write one table of each kind, from the batches' parts."""
    columns, parts = {}, context.folder / SCRATCH
    for table in ("episodes", "steps", "poses", "forecasts"):
        name = table_name(recording, table)
        if (parts / f"0-{name}").exists():
            whole = pa.concat_tables(pq.read_table(parts / f"{number}-{name}") for number in range(batches))
            write_table(context.folder / name, whole)
            columns[table] = {column: whole[column].to_numpy() for column in whole.column_names}
    return Episodes(**columns)


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Test in each condition, a batch of episodes at a time, and then time the policy."""
    settings, info = job.recipe.evaluation, TASKS[job.task]
    evaluated = open_evaluated(job, context)
    check_declared(make_task(job.task, 1, job.recipe), job.task, job.recipe)
    seeds = settings.first_seed + np.arange(settings.episodes)
    state = context.restore() or {"done": 0}
    counts = [settings.episodes_under(condition) for condition in settings.conditions]
    rows = []
    for index, condition in enumerate(settings.conditions):
        batches = np.split(seeds[: counts[index]], range(_BATCH, counts[index], _BATCH))
        task = make_task(job.task, len(batches[0]), job.recipe, condition, memory=evaluated.memory)
        for number, batch in enumerate(batches):
            if sum(counts[:index]) + number * _BATCH < state["done"]:
                continue
            for protocol, tables in _play(job, context, task, evaluated, batch).items():
                for name, table in tables.items():
                    write_table(
                        context.folder / SCRATCH / table_name(f"{number}-{protocol}-{index}", name), table
                    )
            state["done"] += len(batch)
            context.progress(state["done"], sum(counts), state.copy)
        for protocol in settings.protocols:
            measures = summarise(_join(context, f"{protocol}-{index}", len(batches)), info.force_limits)
            context.log(
                f"{condition.name}, {protocol}: {measures['successes']}/{measures['episodes']} succeeded"
            )
            rows.append(
                {"protocol": protocol, "condition": condition.name, "condition_index": index, **measures}
            )

    first = np.arange(1)
    task.reset(first, seeds[first])
    latency_ms = evaluated.latency_ms(task.observe(first))
    write_table(context.folder / LATENCY, {"latency_ms": latency_ms})
    return {"rows": rows, "inference": evaluated.inference(latency_ms, info.control_hz)}
