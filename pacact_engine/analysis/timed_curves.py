"""The rows that a job logs, and its curves with the time at which each point was logged."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pacact_engine.core.features import Array


class TimedCurve(NamedTuple):
    """One metric of one job. The three arrays have one length."""

    steps: Array
    values: Array
    wall_times: Array
    """Seconds since 1970, on the clock of the job's machine. NaN for what release 0.1.0 logged."""


def logged_rows(path: Path) -> list[dict[str, Any]]:
    """Return the rows of a job's metrics file, if it has one. A row that is still being written is left out."""
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def timed_curves_of(rows: Iterable[dict[str, Any]]) -> dict[str, TimedCurve]:
    """Return the curves by name. Each row has a `step` and `values`, and may have a `wall_time`."""
    points: dict[str, list[tuple[float, float, float]]] = {}
    for row in rows:
        wall_time = row.get("wall_time", math.nan)
        for name, value in row["values"].items():
            points.setdefault(name, []).append((row["step"], value, wall_time))
    return {name: TimedCurve(*np.array(own, np.float64).T) for name, own in points.items()}
