"""The before-and-after table: each policy with intervals, and against the checkpoint that it started from."""

from dataclasses import dataclass, replace

import numpy as np

from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.statistics import Estimate, mcnemar_p, mean, paired_difference, rate


@dataclass(frozen=True)
class Change:
    """After minus before, on the same episodes."""

    success_points: float
    success_p: float
    steps: Estimate
    episode_peak_n: Estimate


@dataclass(frozen=True)
class Line:
    row: Row
    success: Estimate
    force_safe: Estimate
    steps: Estimate
    episodes_over_60: Estimate
    """By the peak between readings."""
    change: Change | None


@dataclass(frozen=True)
class AcrossSeeds:
    """Over the training seeds' means. Episodes are never pooled across seeds."""

    variant: str
    condition: str
    success: Estimate
    steps: Estimate
    max_peak_force_n: float


@dataclass(frozen=True)
class Comparison:
    lines: list[Line]
    across_seeds: list[AcrossSeeds]


def _not_negative(estimate: Estimate, high: float = np.inf) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return estimate
    return replace(estimate, low=max(estimate.low, 0.0), high=min(estimate.high, high))


def _change(outputs: Outputs, row: Row) -> Change | None:
    same = ("seed", "protocol", "condition")
    starts = [
        r for r in outputs.rows if r["variant"] == row["starts_from"] and all(r[k] == row[k] for k in same)
    ]
    if not starts:
        return None
    before, after = outputs.table(starts[0], "episodes"), outputs.table(row, "episodes")
    return Change(
        success_points=100 * float(after["success"].mean() - before["success"].mean()),
        success_p=mcnemar_p(before["success"], after["success"]),
        steps=paired_difference(before["counted_steps"], after["counted_steps"]),
        episode_peak_n=paired_difference(before["max_peak_force_n"], after["max_peak_force_n"]),
    )


def compare(outputs: Outputs, protocol: str) -> Comparison:
    rows = [row for row in outputs.rows if row["protocol"] == protocol]
    lines = [
        Line(
            row=row,
            success=rate(row["successes"], row["episodes"]),
            force_safe=rate(row["force_safe_successes"], row["episodes"]),
            steps=_not_negative(mean(outputs.table(row, "episodes")["counted_steps"])),
            episodes_over_60=rate(row["episodes_with_peak_over_60"], row["episodes"]),
            change=_change(outputs, row),
        )
        for row in rows
    ]
    groups: dict[tuple[str, str], list[Line]] = {}
    for line in lines:
        # A stored checkpoint is one policy, however many seeds the spec lists.
        group = groups.setdefault((line.row["variant"], line.row["condition"]), [])
        if all(other.row["checkpoint"] != line.row["checkpoint"] for other in group):
            group.append(line)
    across = [
        AcrossSeeds(
            variant,
            condition,
            _not_negative(mean(np.array([line.success.value for line in group])), high=100.0),
            _not_negative(mean(np.array([line.steps.value for line in group]))),
            max(line.row["max_peak_force_n"] for line in group),
        )
        for (variant, condition), group in groups.items()
        if len(group) > 1
    ]
    return Comparison(lines, across)
