"""Tables of real trials, beside the same checkpoints in simulation. The two are never added up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacact_engine.analysis.episodes import faults_of
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.statistics import LEVEL, Change, corrected, rate
from pacact_engine.analysis.tables.description import Cell, Column, Table
from pacact_engine.analysis.trials import Placed
from pacact_engine.analysis.unpaired import rate_change, welch_change
from pacact_engine.core.features import Array
from pacact_engine.core.wording import counted
from pacact_engine.data.trials.outcomes import Outcome
from pacact_engine.spec.settings import Condition
from pacact_engine.spec.tasks import TASKS

_IDENTITY = [Column("Variant"), Column("Seed"), Column("Where")]
_ENDS = [outcome for outcome in Outcome if outcome != Outcome.SUCCESS]
REAL = "Real"


@dataclass(frozen=True)
class Side:
    """One checkpoint's real trials, or its simulated test, in the terms that both have."""

    variant: str
    seed: int | None
    where: str
    n: int
    ends: dict[Outcome, int]
    """Without the ends that cannot occur there."""
    success_durations_s: Array
    peaks_n: Array
    limit_n: float
    mean_contact_force_n: Callable[[], float | None]

    @property
    def identity(self) -> list[Cell]:
        """The cells that name it."""
        return [self.variant, self.seed, self.where]

    @property
    def successes(self) -> tuple[int, int]:
        """Its unaided successes, and its trials."""
        return self.ends[Outcome.SUCCESS], self.n

    @property
    def completions(self) -> tuple[int, int]:
        """Its successes with help or without, and its trials."""
        return self.ends[Outcome.SUCCESS] + self.ends.get(Outcome.SUCCESS_WITH_HELP, 0), self.n

    def counted(self, number: int) -> str:
        """Return a number of its trials or episodes in words."""
        return counted(number, "trial" if self.where == REAL else "episode")


def real_side(trials: Placed) -> Side:
    """Return a checkpoint's real trials."""
    real = trials.real
    counts = real.counts
    return Side(
        variant=trials.variant,
        seed=trials.seed,
        where=REAL,
        n=len(real.trials),
        ends={outcome: counts[outcome] for outcome in Outcome},
        success_durations_s=real.success_durations_s,
        peaks_n=real.peaks_n,
        limit_n=real.limits.max_n,
        mean_contact_force_n=lambda: real.mean_contact_force_n,
    )


def _simulated_side(outputs: Outputs, trials: Placed) -> Side | None:
    """Return the same weights' test until success, in its first condition."""
    if trials.run not in outputs.tested:
        return None
    assert trials.run
    row = next((row for row in outputs.rows_of(trials.run) if row["protocol"] == "completion"), None)
    if row is None:
        return None
    outcomes = outputs.outcomes(row)
    durations_s = np.zeros(0)
    if row["task"] in TASKS:
        durations_s = outcomes.counted_steps[outcomes.success] / TASKS[row["task"]].control_hz
    return Side(
        variant=trials.variant,
        seed=trials.seed,
        where="Simulated" if row["condition"] == Condition().name else f"Simulated, {row['condition']}",
        n=row["episodes"],
        ends={
            Outcome.SUCCESS: row["successes"],
            Outcome.TIME_OUT: row["time_outs"],
            Outcome.OTHER_FAILURE: row["terminations"] + faults_of(row),
        },
        success_durations_s=durations_s,
        peaks_n=outcomes.whole_peak_n[~np.isnan(outcomes.whole_peak_n)],
        limit_n=row["max_limit_n"],
        mean_contact_force_n=lambda: row["mean_contact_force_n"],
    )


class _Pair(NamedTuple):
    real: Side
    simulated: Side | None


def _pairs(outputs: Outputs) -> list[_Pair]:
    return [_Pair(real_side(trials), _simulated_side(outputs, trials)) for trials in outputs.real]


def trials(outputs: Outputs, _: str | None) -> Table:
    """Return how each checkpoint's real trials ended, above its simulated test."""
    rows: list[list[Cell]] = [
        [
            *side.identity,
            side.n,
            rate(*side.successes),
            rate(*side.completions),
            *(side.ends.get(outcome) for outcome in _ENDS),
            float(side.success_durations_s.mean()) if len(side.success_durations_s) else None,
        ]
        for pair in _pairs(outputs)
        for side in pair
        if side
    ]
    columns = [*_IDENTITY, Column("n"), Column("Unaided success (%)"), Column("Total completion (%)")]
    columns += [Column(outcome.capitalize()) for outcome in _ENDS]
    columns += [Column("Time (s)")]
    note = (
        "Every trial counts in both rates, which have 95% Wilson intervals. Total completion includes success "
        "with help. Time is the mean of the unaided successes."
    )
    return Table("Real trials", columns, rows, note)


def trial_forces(outputs: Outputs, _: str | None) -> Table:
    """Return the forces of each checkpoint's real trials, above those of its simulated test."""
    rows: list[list[Cell]] = [
        [
            *side.identity,
            side.mean_contact_force_n(),
            float(np.median(side.peaks_n)),
            float(side.peaks_n.max()),
            rate(int((side.peaks_n > side.limit_n).sum()), len(side.peaks_n)),
            side.limit_n,
            f"{len(side.peaks_n):,} of {side.counted(side.n)}",
        ]
        for pair in _pairs(outputs)
        for side in pair
        if side and len(side.peaks_n) and len(pair.real.peaks_n)
    ]
    columns = [
        *_IDENTITY,
        Column("Mean in contact (N)"),
        Column("Median peak (N)"),
        Column("Largest peak (N)"),
    ]
    columns += [
        Column("With a peak over the limit (%)"),
        Column("Limit (N)", ".4g"),
        Column("With a force log"),
    ]
    note = "Of every trial that has a force log, whatever its outcome. Simulated episodes run until success."
    return Table("Forces in real trials", columns, rows, note)


def _comparisons(pairs: list[_Pair], baseline: str | None) -> list[tuple[Side, Side]]:
    """Return each checkpoint's real trials with its simulation, and then with the baseline's real trials."""
    reals = [pair.real for pair in pairs]
    bases = [side for side in reals if side.variant == baseline]
    bases = bases or [side for side in reals if side.variant == reals[0].variant]
    comparisons = [(pair.simulated, pair.real) for pair in pairs if pair.simulated]
    for side in reals:
        if side.variant != bases[0].variant:
            comparisons.append((next((base for base in bases if base.seed == side.seed), bases[0]), side))
    return comparisons


class _Difference(NamedTuple):
    measure: str
    change: Change | None
    sizes: tuple[int, int]


def _differences(before: Side, after: Side) -> list[_Difference]:
    """Return the differences that can be tested."""

    def of_means(measure: str, theirs: Array, ours: Array) -> _Difference:
        return _Difference(measure, welch_change(theirs, ours), (len(ours), len(theirs)))

    sizes = after.n, before.n
    differences = [
        _Difference("Unaided success (points)", rate_change(before.successes, after.successes), sizes),
        _Difference("Total completion (points)", rate_change(before.completions, after.completions), sizes),
        of_means("Time of successes (s)", before.success_durations_s, after.success_durations_s),
        of_means("Peak force (N)", before.peaks_n, after.peaks_n),
    ]
    return [difference for difference in differences if difference.change]


def unpaired(outputs: Outputs, baseline: str | None) -> Table:
    """Return how real trials differ from the same checkpoint's simulation, and from the baseline's real trials."""
    tests = [
        (before, after, difference)
        for before, after in _comparisons(_pairs(outputs), baseline)
        for difference in _differences(before, after)
    ]
    rows: list[list[Cell]] = []
    for before, after, (measure, change, sizes) in tests:
        assert change
        against = before.where
        if before.where == REAL:
            against = f"Real {before.variant}" + (
                "" if before.seed == after.seed else f", seed {before.seed}"
            )
        p = corrected(change.p, len(tests))
        claim = "Higher" if change.estimate.value > 0 else "Lower"
        n = "{:,} against {:,}".format(*sizes)
        rows.append(
            [*after.identity, against, measure, change.estimate, p, n, claim if p < LEVEL else "Not shown"]
        )
    columns = [
        *_IDENTITY,
        Column("Against"),
        Column("Measure"),
        Column("Difference", "+.1f"),
        Column("p", ".2g"),
    ]
    note = (
        "Unpaired, since real trials share no starts: Fisher's exact test with Newcombe's 95% interval for rates, "
        "and Welch's test for means. They compare these checkpoints, not their methods. "
        f"The p values and the claims, but not the intervals, are corrected for {len(tests)} tests."
    )
    return Table("Differences of real trials", [*columns, Column("n"), Column("Claim")], rows, note)
