"""The before-and-after table: each policy with intervals, and against the checkpoint that it started from."""

from collections.abc import Collection
from dataclasses import dataclass

from pacact_engine.analysis.groups import Group, grouped, share_over_limit
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.pairing import Difference, difference, obstacle
from pacact_engine.analysis.rows import Row
from pacact_engine.analysis.statistics import Estimate
from pacact_engine.planning.plan import Run


@dataclass(frozen=True)
class Line:
    """One policy under one condition."""

    row: Row
    success: Estimate
    force_safe: Estimate
    steps: Estimate
    episodes_over_limit: Estimate | None
    """The share with a peak over the task's force limit."""
    change: Difference | None
    """From the checkpoint that it started from."""


@dataclass(frozen=True)
class AcrossSeeds:
    """One variant under one condition, over its training seeds."""

    variant: str
    condition: str
    success: Estimate
    force_safe: Estimate
    steps: Estimate
    max_peak_force_n: float | None
    max_limit_n: float
    faults: int


@dataclass(frozen=True)
class Comparison:
    """The results of one protocol."""

    lines: list[Line]
    across_seeds: list[AcrossSeeds]


def _change(policy: Group, start: Run, comparisons: int) -> Difference | None:
    wanted = policy.rows[0]["protocol"], policy.condition
    for row in policy.outputs.rows_of(start):
        baseline = Group(policy.outputs, [row])
        if (row["protocol"], row["condition"]) == wanted and not obstacle(baseline, policy):
            return difference(baseline, policy, comparisons)
    return None


def _across_seeds(group: Group) -> AcrossSeeds:
    return AcrossSeeds(
        variant=group.variant,
        condition=group.condition,
        success=group.success,
        force_safe=group.force_safe,
        steps=group.steps,
        max_peak_force_n=group.max_peak_force_n,
        max_limit_n=group.rows[0]["max_limit_n"],
        faults=group.faults,
    )


def compare(
    outputs: Outputs, protocol: str, variants: Collection[str] | None = None, condition: str | None = None
) -> Comparison:
    """Return the table of one protocol, or its part for some `variants` and one `condition`.

    Claims are corrected for the number of post-trained policies in the whole experiment.
    """
    tested = {(run.variant, run.seed): run for run in outputs.tested}
    comparisons = sum(run.starts_from is not None for run in outputs.plan.runs)
    lines = []
    for run in outputs.tested:
        if variants is not None and run.variant not in variants:
            continue
        start = tested.get((run.starts_from or "", run.seed))
        for row in outputs.rows_of(run):
            if row["protocol"] == protocol and condition in (None, row["condition"]):
                policy = Group(outputs, [row])
                change = _change(policy, start, comparisons) if start else None
                lines.append(
                    Line(row, policy.success, policy.force_safe, policy.steps, share_over_limit(row), change)
                )
    groups = grouped(outputs, [line.row for line in lines])
    return Comparison(lines, [_across_seeds(group) for group in groups if len(group.rows) > 1])
