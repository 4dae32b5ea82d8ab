"""What an experiment's results show: its best variant, that variant's gain, and the controls for that gain.

Every difference comes from `pairing`, corrected for the number of variants among which the best was chosen.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pacact_engine.analysis.breakdown import Breakdown, breakdown
from pacact_engine.analysis.groups import Group, grouped
from pacact_engine.analysis.headline import Headline, headline, leader
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.pairing import Difference, Direction, Measure, difference, obstacle
from pacact_engine.analysis.statistics import LEVEL, corrected, success_change
from pacact_engine.planning.plan import Run
from pacact_engine.spec.catalog import METHODS

ControlKind = Literal["speed-up", "teacher", "more-training"]
BETTER: dict[Measure, Direction] = {"success": "higher", "steps": "lower", "peak force": "lower"}
_SAME_COMPUTE_SHARE = 0.8
"""Longer imitation is a control if it had this much of the compute. Running times vary about as much."""
_CONTROL_STAGES: dict[ControlKind, str] = {"speed-up": "speedup", "more-training": "imitate"}


def control_method(kind: ControlKind, policy: str | None) -> str | None:
    """Return the installed method that is nothing but this control for a kind of policy, if there is one."""
    for name, method in METHODS.items():
        stages = [algorithm.stage for algorithm in method.algorithms]
        if method.policy == policy and stages == [_CONTROL_STAGES.get(kind)]:
            return name
    return None


def gains(change: Difference) -> list[Measure]:
    """Return the measures in which the data support an improvement."""
    return [measure for measure, direction in change.claims.items() if direction == BETTER[measure]]


@dataclass(frozen=True)
class Control:
    """A simpler way to the same gain. It is missing if `group` is None."""

    kind: ControlKind
    group: Group | None = None
    beaten: tuple[Measure, ...] = ()
    """The gains in which the variant is better than the control too."""
    shared: tuple[Measure, ...] = ()
    """The other gains, which the control also has over the baseline."""


@dataclass(frozen=True)
class Findings:
    """The findings in the first condition, by `completion` if it was run. At least one test has finished."""

    outputs: Outputs

    @cached_property
    def lines(self) -> list[Headline]:
        return headline(self.outputs.plan, self.outputs.results)

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        """The tested runs, by variant."""
        runs: dict[str, list[Run]] = {}
        for run in self.outputs.tested:
            runs.setdefault(run.variant, []).append(run)
        return runs

    def conditions_of(self, variant: str) -> list[Group]:
        """Return a variant's results under each condition."""
        rows = [row for run in self.runs[variant] for row in self.outputs.rows_of(run)]
        protocol = min((row["protocol"] for row in rows), key=lambda name: name != "completion")
        return grouped(self.outputs, [row for row in rows if row["protocol"] == protocol])

    @cached_property
    def best(self) -> Group:
        return self.conditions_of(leader(self.lines)["variant"])[0]

    @cached_property
    def failures(self) -> Breakdown:
        """Of the best variant."""
        return breakdown(self.best)

    @cached_property
    def weakest_condition(self) -> Group | None:
        """The condition in which the best variant succeeds least, if the data show that it succeeds less there."""
        first, *others = self.conditions_of(self.best.variant)
        others = [group for group in others if len(group.rows) == len(first.rows)]
        if not others:
            return None
        weakest = min(others, key=lambda group: group.success.value)
        shared = min(group.rows[0]["episodes"] for group in (first, weakest))
        before, after = (group.outcomes.success[:, :shared] for group in (first, weakest))
        change = success_change(before, after, len(first.rows) > 1)
        is_lower = change.estimate.value < 0 and corrected(change.p, len(others)) < LEVEL
        return weakest if is_lower else None

    def _stage_of(self, variant: str) -> str:
        return self.outputs.plan.jobs[self.runs[variant][0].checkpoint_job].stage

    @cached_property
    def _contenders(self) -> list[Headline]:
        """The variants that have a baseline: the post-trained ones, or without any, all but the first."""
        improved = [line for line in self.lines if self.runs[line["variant"]][0].starts_from in self.runs]
        return improved or self.lines[1:]

    @cached_property
    def pair(self) -> tuple[Group, Group] | None:
        """A baseline, and the best variant that is measured against it. A control is chosen last."""
        if not self._contenders:
            return None
        post_trained = [line for line in self._contenders if self._stage_of(line["variant"]) == "posttrain"]
        variant = leader(post_trained or self._contenders)["variant"]
        start = self.runs[variant][0].starts_from
        baseline = start if start and start in self.runs else self.lines[0]["variant"]
        return self.conditions_of(baseline)[0], self.conditions_of(variant)[0]

    def _difference(self, baseline: Group, variant: Group) -> Difference:
        return difference(baseline, variant, len(self._contenders))

    @cached_property
    def change(self) -> Difference | None:
        """The difference within the pair, if the two can be compared."""
        return self._difference(*self.pair) if self.pair and not obstacle(*self.pair) else None

    def _is_longer_imitation(self, other: Run, run: Run) -> bool:
        """Return whether `other` imitated the same data for as much compute: on from the same start, or anew."""
        jobs = self.outputs.plan.jobs
        theirs, start = jobs[other.checkpoint_job], jobs[run.jobs["pretrain"]]
        is_continued = theirs.stage == "imitate" and theirs.input == start.id
        is_repeated = (
            (theirs.stage, theirs.policy, theirs.input) == ("pretrain", start.policy, start.input)
            and theirs != start
            and dict(theirs.settings, pretrain=None) == dict(start.settings, pretrain=None)
        )
        if not (is_continued or is_repeated):
            return False
        compute_s = [self.outputs.rows_of(each)[0]["compute_s"] for each in (other, run)]
        return compute_s[0] >= _SAME_COMPUTE_SHARE * compute_s[1]

    def _is_teachers_stage(self, other: Run, run: Run) -> bool:
        """Compare settings and not ids: after an upgrade, the same stage is made again under a new id."""
        theirs, ours = (
            [(job.stage, job.algorithm, job.seed, job.settings) for job in self.outputs.plan.chain(job_id)]
            for job_id in (other.checkpoint_job, run.jobs["teach"])
        )
        return theirs == ours

    def _candidates(self, run: Run) -> dict[ControlKind, list[Run]]:
        """Return the controls that a post-trained run calls for, each with the runs that can serve as it."""
        others = [other for other in self.outputs.tested if other.seed == run.seed and other is not run]
        candidates: dict[ControlKind, list[Run]] = {}
        start = self.outputs.plan.jobs.get(run.jobs.get("pretrain", ""))
        if start is None or self._stage_of(run.variant) in _CONTROL_STAGES.values():
            return candidates
        if control_method("speed-up", start.policy):
            candidates["speed-up"] = [
                other
                for other in others
                if other.checkpoint_job == other.jobs.get("speedup") and other.jobs["pretrain"] == start.id
            ]
        if run.jobs.get("teach", run.checkpoint_job) != run.checkpoint_job:
            candidates["teacher"] = [other for other in others if self._is_teachers_stage(other, run)]
        if start.stage == "pretrain":
            candidates["more-training"] = [other for other in others if self._is_longer_imitation(other, run)]
        return candidates

    @cached_property
    def controls(self) -> list[Control]:
        """The controls for a gain from post-training. Without such a gain, there is nothing to explain."""
        if not (self.pair and self.change and gains(self.change)):
            return []
        baseline, variant = self.pair
        run = self.runs[variant.variant][0]
        if not run.starts_from:
            return []
        controls = []
        for kind, others in self._candidates(run).items():
            labels = {other.variant for other in others}
            lines = [line for line in self.lines if line["variant"] in labels]
            group = self.conditions_of(leader(lines)["variant"])[0] if lines else None
            if group is None or obstacle(group, variant):
                controls.append(Control(kind))
                continue
            over_control = gains(self._difference(group, variant))
            of_control = gains(self._difference(baseline, group))
            beaten = tuple(measure for measure in gains(self.change) if measure in over_control)
            rest = [measure for measure in gains(self.change) if measure not in beaten]
            shared = tuple(measure for measure in rest if measure in of_control)
            controls.append(Control(kind, group, beaten, shared))
        return controls
