"""The before-and-after table: each policy with intervals, and against the checkpoint that it started from."""

from dataclasses import dataclass

from pacact_engine.analysis.groups import group_of, groups, share_over_limit
from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.pairing import Difference, difference
from pacact_engine.analysis.statistics import Estimate


@dataclass(frozen=True)
class Line:
    row: Row
    success: Estimate
    force_safe: Estimate
    steps: Estimate
    episodes_over_limit: Estimate | None
    """By the peak between readings."""
    change: Difference | None


@dataclass(frozen=True)
class AcrossSeeds:
    """Over the training seeds' means. Episodes are never pooled across seeds."""

    variant: str
    condition: str
    success: Estimate
    steps: Estimate
    max_peak_force_n: float | None
    max_limit_n: float


@dataclass(frozen=True)
class Comparison:
    lines: list[Line]
    across_seeds: list[AcrossSeeds]


def _line(outputs: Outputs, row: Row) -> Line:
    alone = group_of(outputs, [row])
    wanted = row["starts_from"], row["seed"], row["protocol"], row["condition"]
    start = [r for r in outputs.rows if (r["variant"], r["seed"], r["protocol"], r["condition"]) == wanted]
    over = share_over_limit(row)
    change = difference(outputs, start, [row]) if start else None
    return Line(row, alone.success, alone.force_safe, alone.steps, over, change)


def compare(outputs: Outputs, protocol: str) -> Comparison:
    across = [
        AcrossSeeds(
            group.variant,
            group.condition,
            group.success,
            group.steps,
            group.max_peak_force_n,
            group.rows[0]["max_limit_n"],
        )
        for group in groups(outputs, protocol)
        if len(group.rows) > 1
    ]
    return Comparison([_line(outputs, row) for row in outputs.rows if row["protocol"] == protocol], across)
