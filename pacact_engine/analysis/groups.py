"""A variant's test results over its training seeds. Episodes are never pooled across seeds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pacact_engine.analysis.episodes import count_over, largest_peak_n
from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.statistics import Estimate, mean, rate, rate_over_seeds, within


@dataclass(frozen=True)
class Group:
    """With one seed the intervals are over its episodes; with more, over the seeds' means."""

    rows: list[Row]
    success: Estimate
    force_safe: Estimate
    steps: Estimate

    @property
    def variant(self) -> str:
        return self.rows[0]["variant"]

    @property
    def condition(self) -> str:
        return self.rows[0]["condition"]

    @property
    def task(self) -> str:
        return "{task} v{task_version}".format(**self.rows[0])

    @property
    def max_peak_force_n(self) -> float | None:
        return largest_peak_n(self.rows)

    @property
    def n(self) -> str:
        episodes = self.rows[0]["episodes"]
        return f"{len(self.rows)} seeds × {episodes}" if len(self.rows) > 1 else f"{episodes} episodes"


def share_over_limit(row: Row) -> Estimate | None:
    """Return the share of episodes with a peak over the task's limit, or None without force."""
    count = count_over(row, "episodes_with_peak_over", row["max_limit_n"])
    return None if count is None else rate(count, row["episodes"])


def group_of(outputs: Outputs, rows: list[Row]) -> Group:
    def share(column: Literal["successes", "force_safe_successes"]) -> Estimate:
        return rate_over_seeds([row[column] for row in rows], rows[0]["episodes"])

    steps = (
        [row["mean_steps"] for row in rows]
        if rows[1:]
        else outputs.table(rows[0], "episodes")["counted_steps"]
    )
    return Group(rows, share("successes"), share("force_safe_successes"), within(mean(np.array(steps)), 0))


def groups(outputs: Outputs, protocol: str) -> list[Group]:
    """One for each variant and condition."""
    found: dict[tuple[str, str], dict[str, Row]] = {}
    for row in outputs.rows:
        if row["protocol"] == protocol:
            # A stored checkpoint is one policy, however many seeds the spec lists.
            found.setdefault((row["variant"], row["condition"]), {}).setdefault(row["checkpoint"], row)
    return [group_of(outputs, list(rows.values())) for rows in found.values()]


def under(found: list[Group], condition: str | None) -> list[Group]:
    """Those of one condition; by default the first."""
    return [group for group in found if group.condition == (condition or found[0].condition)]
