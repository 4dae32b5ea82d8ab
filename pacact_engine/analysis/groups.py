"""A variant's test results over its training seeds. Episodes are never pooled across seeds."""

from dataclasses import dataclass

import numpy as np

from pacact_engine.analysis.episodes import count_over, faults_of, largest_peak_n
from pacact_engine.analysis.outputs import Outcomes, Outputs
from pacact_engine.analysis.replanning import replan_steps
from pacact_engine.analysis.rows import Row
from pacact_engine.analysis.statistics import Estimate, mean_steps, rate, rate_over_seeds
from pacact_engine.core.wording import counted
from pacact_engine.spec.tasks import TASKS


@dataclass(frozen=True)
class Group:
    """The policies of one variant, tested under one protocol and condition: a row for each training seed."""

    outputs: Outputs
    rows: list[Row]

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
    def n(self) -> str:
        episodes = self.rows[0]["episodes"]
        return f"{len(self.rows)} seeds × {episodes}" if len(self.rows) > 1 else counted(episodes, "episode")

    @property
    def replan_steps(self) -> int | None:
        """The actions that its policies executed from each chunk, if that is known."""
        return replan_steps(self.outputs.plan, self.outputs.job_of(self.rows[0]))

    @property
    def faults(self) -> int:
        """The episodes, over all seeds, that the simulator or the policy cut short."""
        return sum(map(faults_of, self.rows))

    @property
    def acted(self) -> bool:
        """Whether any episode took a step."""
        return any(row["readings"] for row in self.rows)

    @property
    def max_peak_force_n(self) -> float | None:
        return largest_peak_n(self.rows)

    @property
    def benchmark_score(self) -> float | None:
        """The mean over the seeds of a public benchmark's own score."""
        scores = [score for row in self.rows if (score := row.get("mean_benchmark_score")) is not None]
        return float(np.mean(scores)) if scores else None

    @property
    def success(self) -> Estimate:
        return rate_over_seeds([row["successes"] for row in self.rows], self.rows[0]["episodes"])

    @property
    def force_safe(self) -> Estimate:
        return rate_over_seeds([row["force_safe_successes"] for row in self.rows], self.rows[0]["episodes"])

    @property
    def outcomes(self) -> Outcomes:
        """Each as (seeds, episodes), in order of the seeds."""
        by_seed = sorted(self.rows, key=lambda row: row["seed"])
        return Outcomes(*map(np.array, zip(*map(self.outputs.outcomes, by_seed), strict=True)))

    @property
    def steps(self) -> Estimate:
        outcomes, row = self.outcomes, self.rows[0]
        # A failure counts as the horizon. Where there was none, only the task knows it.
        horizon = int(outcomes.counted_steps.max())
        if outcomes.success.all() and row["protocol"] == "completion" and row["task"] in TASKS:
            horizon = max(horizon, TASKS[row["task"]].horizon)
        return mean_steps(outcomes.counted_steps, outcomes.success, horizon)


def share_over_limit(row: Row) -> Estimate | None:
    """Return the share of episodes with a peak over the task's limit, or None without force."""
    count = count_over(row, "episodes_with_peak_over", row["max_limit_n"])
    return None if count is None else rate(count, row["episodes"])


def grouped(outputs: Outputs, rows: list[Row]) -> list[Group]:
    """Return a group for each variant and condition among rows of one protocol."""
    policies: dict[tuple[str, str], dict[str, Row]] = {}
    for row in rows:
        # A stored checkpoint is one policy, however many seeds the spec lists.
        policies.setdefault((row["variant"], row["condition"]), {}).setdefault(row["checkpoint"], row)
    return [Group(outputs, list(own.values())) for own in policies.values()]


def groups(outputs: Outputs, protocol: str) -> list[Group]:
    """Return a group for each variant and condition that was tested under `protocol`."""
    return grouped(outputs, [row for row in outputs.rows if row["protocol"] == protocol])


def under(candidates: list[Group], condition: str | None) -> list[Group]:
    """Return the groups of one condition, by default the first."""
    return [group for group in candidates if group.condition == (condition or candidates[0].condition)]
