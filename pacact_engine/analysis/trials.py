"""A checkpoint's trials on a real robot, and their measures. They never join a simulated test's rows."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from pacact_engine.analysis.episodes import mean_in_contact
from pacact_engine.core.features import Array
from pacact_engine.data.trials.outcomes import Outcome
from pacact_engine.planning.plan import Plan, Run
from pacact_engine.spec.task_info import ForceLimits


class Trial(NamedTuple):
    """One trial. A measure that was not recorded is None."""

    outcome: Outcome
    duration_s: float | None
    peak_n: float | None


@dataclass(frozen=True)
class RealTrials:
    """All trials of one checkpoint's weights."""

    checkpoint: str
    """The id of its job."""
    trials: tuple[Trial, ...]
    limits: ForceLimits
    read_forces: Callable[[], Array]
    """Gives (control steps, 2) over all force logs: each step's reading and its peak."""
    of_earlier_weights: bool = False
    """Whether the job has since been made again, and came out with other weights."""

    @property
    def counts(self) -> Counter[Outcome]:
        """How many trials ended in each way."""
        return Counter(trial.outcome for trial in self.trials)

    @property
    def completions(self) -> int:
        """The successes, with help or without."""
        return self.counts[Outcome.SUCCESS] + self.counts[Outcome.SUCCESS_WITH_HELP]

    @property
    def success_durations_s(self) -> Array:
        """Of the unaided successes that were timed."""
        return _given(trial.duration_s for trial in self.trials if trial.outcome == Outcome.SUCCESS)

    @property
    def peaks_n(self) -> Array:
        """The largest force of each trial that has a log."""
        return _given(trial.peak_n for trial in self.trials)

    @property
    def mean_contact_force_n(self) -> float | None:
        """The mean of the readings in contact, over all logs."""
        return mean_in_contact(self.read_forces()[:, 0], self.limits) if len(self.peaks_n) else None


def _given(values: Iterable[float | None]) -> Array:
    return np.array([value for value in values if value is not None], float)


class Placed(NamedTuple):
    """Trials, under the name that a plan has for their checkpoint."""

    real: RealTrials
    variant: str
    seed: int | None
    run: Run | None
    """The run that tests the same weights, if there is one."""


def placed(plan: Plan, sets: Iterable[RealTrials]) -> list[Placed]:
    """Name each set of trials by the first run that has its checkpoint, or else by its stage."""
    if not (sets := list(sets)):
        return []
    runs = {run.checkpoint_job: run for run in reversed(plan.runs)}
    order = {job_id: index for index, job_id in enumerate(reversed(runs))}
    named = []
    for real in sorted(sets, key=lambda real: order.get(real.checkpoint, len(order))):
        run = runs.get(real.checkpoint)
        variant = run.variant if run else plan.describe(real.checkpoint)
        seed = run.seed if run else plan.jobs[real.checkpoint].seed
        if real.of_earlier_weights:
            named.append(Placed(real, f"{variant} (earlier weights)", seed, None))
        else:
            named.append(Placed(real, variant, seed, run))
    return named


class RealRow(TypedDict):
    """One checkpoint's real trials in `summary.json`."""

    source: Literal["real"]
    variant: str
    seed: int | None
    checkpoint_job: str
    trials: int
    successes: int
    """Unaided."""
    completions: int
    """With help or without."""
    outcomes: dict[str, int]
    mean_duration_of_successes_s: float | None
    trials_with_force: int
    mean_contact_force_n: float | None
    median_trial_peak_force_n: float | None
    max_peak_force_n: float | None
    max_limit_n: float
    trials_with_peak_over_limit: int | None


def real_row(trials: Placed) -> RealRow:
    """Reduce a checkpoint's trials to one row."""
    real = trials.real
    counts, durations_s, peaks_n = real.counts, real.success_durations_s, real.peaks_n
    has_force = len(peaks_n) > 0
    return RealRow(
        source="real",
        variant=trials.variant,
        seed=trials.seed,
        checkpoint_job=real.checkpoint,
        trials=len(real.trials),
        successes=counts[Outcome.SUCCESS],
        completions=real.completions,
        outcomes={outcome.value: counts[outcome] for outcome in Outcome},
        mean_duration_of_successes_s=float(durations_s.mean()) if len(durations_s) else None,
        trials_with_force=len(peaks_n),
        mean_contact_force_n=real.mean_contact_force_n,
        median_trial_peak_force_n=float(np.median(peaks_n)) if has_force else None,
        max_peak_force_n=float(peaks_n.max()) if has_force else None,
        max_limit_n=real.limits.max_n,
        trials_with_peak_over_limit=int((peaks_n > real.limits.max_n).sum()) if has_force else None,
    )
