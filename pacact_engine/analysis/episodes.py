"""Raw episodes, and the figures that are reported from them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.metal_touch.geometry import HIGH_FORCE_N, MAX_FORCE_N

END_REASONS = ("success", "time-out", "simulator fault", "policy fault")
SUCCESS, TIME_OUT, SIMULATOR_FAULT, POLICY_FAULT = END_REASONS

Columns = dict[str, Array]


@dataclass(frozen=True)
class Episodes:
    """Tables, joined by `episode`, which is the episode's seed."""

    episodes: Columns
    """One row for each episode, whatever its end."""
    steps: Columns
    """One row for each control step."""
    poses: Columns = field(default_factory=dict)
    """The simulator's joint positions after each step, `q0` onwards, from which cameras can be drawn again."""
    forecasts: Columns = field(default_factory=dict)
    """FACT's: one row for each chunk."""


def _frame_figures(raw: Episodes) -> dict[str, Any]:
    """The PSNR of the mean squared error, of predicted frames and of a frame that stands still."""
    forecasts, row = raw.forecasts, dict[str, Any]()
    succeeded = np.isin(forecasts["episode"], raw.episodes["episode"][raw.episodes["success"]])
    for outcome, chosen in (("successes", succeeded), ("failures", ~succeeded)):
        chosen = chosen & ~np.isnan(forecasts["frame_mse"])
        row[f"frames_of_{outcome}"] = int(chosen.sum())
        for name in ("frame", "still"):
            error = _of(forecasts[f"{name}_mse"][chosen], np.mean)
            row[f"{name}_psnr_of_{outcome}_db"] = -10 * math.log10(error) if error else None
    return row


def _of(values: Array, statistic: Any) -> float | None:
    return float(statistic(values)) if len(values) else None


def summarise(raw: Episodes) -> dict[str, Any]:
    """One flat row. Every count stands beside its denominator, `episodes` or `readings`."""
    episodes, steps = raw.episodes, raw.steps
    success, readings, peaks = episodes["success"], steps["force_n"], steps["peak_force_n"]
    path_errors = episodes["frechet_mm"][~np.isnan(episodes["frechet_mm"])]
    row: dict[str, Any] = {
        "episodes": len(success),
        "successes": int(success.sum()),
        "force_safe_successes": int((success & (episodes["max_peak_force_n"] <= MAX_FORCE_N)).sum()),
        "time_outs": int((episodes["end_reason"] == TIME_OUT).sum()),
        "simulator_faults": int((episodes["end_reason"] == SIMULATOR_FAULT).sum()),
        "policy_faults": int((episodes["end_reason"] == POLICY_FAULT).sum()),
        "mean_steps": _of(episodes["counted_steps"], np.mean),
        "mean_steps_of_successes": _of(episodes["counted_steps"][success], np.mean),
        "mean_regions": _of(episodes["regions"], np.mean),
        "mean_coverage": _of(episodes["coverage"], np.mean),
        "mean_frechet_mm": _of(path_errors, np.mean),
        "episodes_with_frechet": len(path_errors),
        "readings": len(readings),
        "mean_force_n": _of(readings, np.mean),
        "sd_force_n": _of(readings, np.std),
        "mean_peak_force_n": _of(peaks, np.mean),
        "sd_peak_force_n": _of(peaks, np.std),
    }
    for column in ("max_force_n", "max_peak_force_n"):
        row[column] = _of(episodes[column], np.max)
        row[f"median_episode_{column}"] = _of(episodes[column], np.median)
    for limit in (HIGH_FORCE_N, MAX_FORCE_N):
        row[f"readings_over_{limit:g}"] = int((readings > limit).sum())
        row[f"peaks_over_{limit:g}"] = int((peaks > limit).sum())
        row[f"episodes_over_{limit:g}"] = int((episodes["max_force_n"] > limit).sum())
        row[f"episodes_with_peak_over_{limit:g}"] = int((episodes["max_peak_force_n"] > limit).sum())
    return row | _frame_figures(raw) if raw.forecasts else row
