"""The failures that a page shows by cause. Sorting them reads every step, so a page shows a bounded number."""

from dataclasses import dataclass

from pacact_engine.analysis.breakdown import Breakdown, breakdown
from pacact_engine.analysis.groups import grouped
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.rows import Row

MOST_TESTS = 16


@dataclass(frozen=True)
class SortedFailures:
    """The first variants that have failures. A variant's seeds are never split."""

    task: str
    breakdowns: list[Breakdown]
    left_out: int


def sorted_failures(outputs: Outputs, rows: list[Row]) -> SortedFailures:
    """Sort the failures among rows of one protocol."""
    failing = [
        group
        for group in grouped(outputs, rows)
        if any(row["successes"] < row["episodes"] for row in group.rows)
    ]
    breakdowns: list[Breakdown] = []
    tests = 0
    for group in failing:
        tests += len(group.rows)
        if breakdowns and tests > MOST_TESTS:
            break
        breakdowns.append(breakdown(group))
    return SortedFailures(outputs.task, breakdowns, len(failing) - len(breakdowns))
