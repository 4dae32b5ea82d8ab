"""Reading stored episodes and their measures, whichever release wrote them.

Release 0.1.0 wrote zeros where a task had no force, position or part, and for an episode that took no step.
Its rows lack the force limits and the mean force in contact. Nothing stored is changed: it is mended as it is
read.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from pacact_engine.analysis.episodes import (
    EPISODE_FORCES,
    PART_POSITION,
    POSITION,
    STEP_FORCES,
    Columns,
    Episodes,
    ForceMeasures,
    Measures,
    mean_in_contact,
    summarise,
)
from pacact_engine.core.files import Fetch, at_hand, read_table
from pacact_engine.core.layout import table_name
from pacact_engine.spec.task_info import ForceLimits
from pacact_engine.spec.tasks import TASKS

_FIRST_LIMITS = ForceLimits()
"""Release 0.1.0 judged every task by the limits that are now the default."""


def task_limits(task: str) -> ForceLimits | None:
    """Return the force limits of a task, or None if it measures no force or is not installed."""
    if task in TASKS and TASKS[task].has_force:
        return TASKS[task].force_limits
    return None


def _without_placeholders(table: Columns, task: str) -> Columns:
    groups: list[tuple[str, ...]] = [POSITION, PART_POSITION]
    if task_limits(task) is None:
        groups += [STEP_FORCES, EPISODE_FORCES]
    dropped: set[str] = set()
    for group in groups:
        if not any(table[name].any() for name in group if name in table):
            dropped.update(group)
    return {name: values for name, values in table.items() if name not in dropped}


def read_recorded(path: Path, task: str) -> Columns:
    """Read a table of steps or episodes. What was not measured is absent, or NaN for a single episode."""
    table = read_table(path)
    if "clipped" not in table and "clipped_steps" not in table:
        table = _without_placeholders(table, task)
    for name in EPISODE_FORCES:
        if name in table:
            table[name] = np.where(table["steps"] > 0, table[name], np.nan)
    return table


@lru_cache(maxsize=2**16)
def _derived_forces(
    folder: Path, recording: str, task: str, has_faults: bool, fetch: Fetch
) -> dict[str, float | None]:
    """Work out what a row of release 0.1.0 lacks. A finished job's files never change, so this is kept."""
    steps = read_recorded(fetch(folder / table_name(recording, "steps")), task)
    if not has_faults:
        return {"mean_contact_force_n": mean_in_contact(steps.get("force_n", np.zeros(0)), _FIRST_LIMITS)}
    episodes = read_recorded(fetch(folder / table_name(recording, "episodes")), task)
    measures = cast(dict[str, Any], summarise(Episodes(episodes, steps), _FIRST_LIMITS))
    return {name: measures[name] for name in ForceMeasures.__annotations__}


def stored_measures(
    stored: dict[str, Any], task: str, folder: Path | None = None, fetch: Fetch = at_hand
) -> Measures:
    """Return a row of an evaluation's result in today's form.

    With the job's `folder`, what release 0.1.0 did not report is worked out from its episodes.
    """
    if stored.get("clipped_steps") is not None:
        return cast(Measures, stored)
    row = {
        "terminations": 0,
        "clipped_steps": None,
        "mean_benchmark_score": None,
        "mean_contact_force_n": None,
        "contact_limit_n": _FIRST_LIMITS.contact_n,
        "high_limit_n": _FIRST_LIMITS.high_n,
        "max_limit_n": _FIRST_LIMITS.max_n,
    }
    row = stored | {name: value for name, value in row.items() if name not in stored}
    if not row["readings"] or not (row["max_peak_force_n"] or task_limits(task)):
        unmeasured = [name for name in row if name in ForceMeasures.__annotations__ or "_over_" in name]
        return cast(Measures, row | dict.fromkeys(unmeasured))
    if folder and "mean_contact_force_n" not in stored:
        recording = f"{stored['protocol']}-{stored['condition_index']}"
        has_faults = bool(stored["simulator_faults"] or stored["policy_faults"])
        row |= _derived_forces(folder, recording, task, has_faults, fetch)
    return cast(Measures, row)
