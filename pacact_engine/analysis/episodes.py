"""Raw episodes, and the measures that are reported from them.

A task records only what it declares, so each group of columns below may be absent. A measure that rests on an
absent column is None.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict, cast

import numpy as np

from pacact_engine.core.features import BENCHMARK_SCORE, Array
from pacact_engine.spec.task_info import ForceLimits

END_REASONS = ("success", "time-out", "terminated", "simulator fault", "policy fault")
SUCCESS, TIME_OUT, TERMINATED, SIMULATOR_FAULT, POLICY_FAULT = END_REASONS
"""`TERMINATED`: the task ended the episode without success."""

POSITION = ("x_mm", "y_mm", "z_mm")
STEP_FORCES = ("force_n", "peak_force_n")
"""Optional groups of the steps table."""
PART_POSITION = ("part_x_mm", "part_y_mm", "part_z_mm")
EPISODE_FORCES = ("max_force_n", "max_peak_force_n")
"""Optional groups of the episodes table."""

Columns = dict[str, Array]
Counted = Literal["readings_over", "peaks_over", "episodes_over", "episodes_with_peak_over"]


@dataclass(frozen=True)
class Episodes:
    """The tables of one recording, joined by `episode`, which is the episode's seed."""

    episodes: Columns
    """One row for each episode, whatever its end."""
    steps: Columns
    """One row for each control step."""
    poses: Columns = field(default_factory=dict)
    """The simulator's joint positions after each step, `q0` onwards, from which cameras can be drawn again."""
    forecasts: Columns = field(default_factory=dict)
    """FACT's predictions: one row for each chunk."""


class ForceMeasures(TypedDict):
    """The forces of a set of episodes, in N. Each is None without force readings.

    A reading is the force at the end of a control step, and a peak is the largest within it.
    """

    mean_force_n: float | None
    sd_force_n: float | None
    mean_contact_force_n: float | None
    """Of the readings in contact. Unlike `mean_force_n`, it does not fall when a policy finishes sooner."""
    mean_peak_force_n: float | None
    sd_peak_force_n: float | None
    max_force_n: float | None
    median_episode_max_force_n: float | None
    max_peak_force_n: float | None
    median_episode_max_peak_force_n: float | None


class Measures(ForceMeasures):
    """What is reported of a set of episodes. Every count stands beside its denominator.

    It also holds counts that are named by their limit, such as `readings_over_<limit>`. Read those with
    `count_over`. A policy that predicts frames adds their number and PSNR.
    """

    episodes: int
    successes: int
    force_safe_successes: int
    """Successes with no peak over `max_limit_n`. Without force, all successes."""
    time_outs: int
    terminations: int
    simulator_faults: int
    policy_faults: int
    mean_steps: float
    """A failure counts as the whole horizon."""
    mean_steps_of_successes: float | None
    mean_regions: float | None
    mean_coverage: float | None
    mean_benchmark_score: NotRequired[float | None]
    """On a public benchmark: the mean over the episodes of the largest reward that its own package gave."""
    mean_frechet_mm: float | None
    episodes_with_frechet: int
    readings: int
    """The control steps that were taken, over all episodes."""
    clipped_steps: int | None
    """Those whose action was outside the task's limits. Release 0.1.0 did not count them."""
    contact_limit_n: float
    high_limit_n: float
    max_limit_n: float


def limits_of(measures: Measures) -> ForceLimits:
    """Return the force limits by which the episodes were judged."""
    return ForceLimits(measures["contact_limit_n"], measures["high_limit_n"], measures["max_limit_n"])


def count_over(measures: Measures, counted: Counted, limit_n: float) -> int | None:
    """Return a count that is named by its limit, or None if no force was measured."""
    return cast(int | None, measures.get(f"{counted}_{limit_n:g}"))


def faults_of(measures: Measures) -> int:
    """Return how many episodes the simulator or the policy cut short."""
    return measures["simulator_faults"] + measures["policy_faults"]


def largest_peak_n(tests: Iterable[Measures]) -> float | None:
    """Return the largest peak of force in any of the tests, or None if none measured one."""
    peaks_n = [test["max_peak_force_n"] for test in tests]
    return max((peak_n for peak_n in peaks_n if peak_n is not None), default=None)


def _of(values: Array, statistic: Callable[[Array], Any]) -> float | None:
    return float(statistic(values)) if len(values) else None


def _column(table: Columns, name: str) -> Array:
    """Return the values that a column holds, which are none if it is absent."""
    values = table.get(name, np.zeros(0))
    return values[~np.isnan(values)]


def mean_in_contact(readings_n: Array, limits: ForceLimits) -> float | None:
    """Return the mean of the readings at which the tool was in contact, or None if it never was."""
    return _of(readings_n[readings_n >= limits.contact_n], np.mean)


def _force_measures(raw: Episodes, limits: ForceLimits) -> tuple[ForceMeasures, dict[str, int | None]]:
    """Return the forces, and the counts over each limit. An episode that took no step has no force."""
    acted = raw.episodes["steps"] > 0
    forces = {name: raw.episodes[name][acted] for name in EPISODE_FORCES if name in raw.episodes}
    readings, peaks = (_column(raw.steps, name) for name in STEP_FORCES)
    episode_readings, episode_peaks = (_column(forces, name) for name in EPISODE_FORCES)
    measures = ForceMeasures(
        mean_force_n=_of(readings, np.mean),
        sd_force_n=_of(readings, np.std),
        mean_contact_force_n=mean_in_contact(readings, limits),
        mean_peak_force_n=_of(peaks, np.mean),
        sd_peak_force_n=_of(peaks, np.std),
        max_force_n=_of(episode_readings, np.max),
        median_episode_max_force_n=_of(episode_readings, np.median),
        max_peak_force_n=_of(episode_peaks, np.max),
        median_episode_max_peak_force_n=_of(episode_peaks, np.median),
    )
    counted: dict[Counted, Array] = {
        "readings_over": readings,
        "peaks_over": peaks,
        "episodes_over": episode_readings,
        "episodes_with_peak_over": episode_peaks,
    }
    counts = {
        f"{name}_{limit_n:g}": int((values > limit_n).sum()) if len(values) else None
        for limit_n in (limits.high_n, limits.max_n)
        for name, values in counted.items()
    }
    return measures, counts


def _frame_measures(raw: Episodes) -> dict[str, float | None]:
    """Return the PSNR of the mean squared error, of predicted frames and of a frame that stands still."""
    forecasts = raw.forecasts
    if not forecasts:
        return {}
    measures: dict[str, float | None] = {}
    succeeded = np.isin(forecasts["episode"], raw.episodes["episode"][raw.episodes["success"]])
    for outcome, of_outcome in (("successes", succeeded), ("failures", ~succeeded)):
        chosen = of_outcome & ~np.isnan(forecasts["frame_mse"])
        measures[f"frames_of_{outcome}"] = int(chosen.sum())
        for name in ("frame", "still"):
            error = _of(forecasts[f"{name}_mse"][chosen], np.mean)
            measures[f"{name}_psnr_of_{outcome}_db"] = -10 * math.log10(error) if error else None
    return measures


def summarise(raw: Episodes, limits: ForceLimits) -> Measures:
    """Reduce a recording to one flat row, judging its forces by the task's `limits`."""
    episodes = raw.episodes
    success = episodes["success"]
    force_safe = success
    if "max_peak_force_n" in episodes:
        force_safe = success & (episodes["max_peak_force_n"] <= limits.max_n)
    path_errors_mm = _column(episodes, "frechet_mm")
    forces, counts = _force_measures(raw, limits)

    def ended_by(reason: str) -> int:
        return int((episodes["end_reason"] == reason).sum())

    measures: Measures = {
        "episodes": len(success),
        "successes": int(success.sum()),
        "force_safe_successes": int(force_safe.sum()),
        "time_outs": ended_by(TIME_OUT),
        "terminations": ended_by(TERMINATED),
        "simulator_faults": ended_by(SIMULATOR_FAULT),
        "policy_faults": ended_by(POLICY_FAULT),
        "mean_steps": float(np.mean(episodes["counted_steps"])),
        "mean_steps_of_successes": _of(episodes["counted_steps"][success], np.mean),
        "mean_regions": _of(_column(episodes, "regions"), np.mean),
        "mean_coverage": _of(_column(episodes, "coverage"), np.mean),
        "mean_benchmark_score": _of(_column(episodes, BENCHMARK_SCORE), np.mean),
        "mean_frechet_mm": _of(path_errors_mm, np.mean),
        "episodes_with_frechet": len(path_errors_mm),
        "readings": len(raw.steps["episode"]),
        "clipped_steps": int(episodes["clipped_steps"].sum()) if "clipped_steps" in episodes else None,
        "contact_limit_n": limits.contact_n,
        "high_limit_n": limits.high_n,
        "max_limit_n": limits.max_n,
        **forces,
    }
    return cast(Measures, {**measures, **counts, **_frame_measures(raw)})
