"""Choosing the checkpoint of a training stage, on validation episodes alone."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from pacact_engine.analysis.episodes import summarise
from pacact_engine.context import Context
from pacact_engine.errors import PacactError
from pacact_engine.layout import POLICY
from pacact_engine.policies.checkpoint import save_policy
from pacact_engine.policies.pace import top_speed
from pacact_engine.policies.policy import Policy
from pacact_engine.protocols import run_protocols
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.plan import StageJob
from pacact_engine.tasks.base import make_task


def rank(row: dict[str, Any]) -> list[float]:
    """Higher is better: force-safe successes, then fewer steps. Coverage orders policies that never succeed."""
    return [row["force_safe_successes"], -row["mean_steps"], row["mean_coverage"]]


def validation_due(before: int, after: int, total: int, validations: int) -> bool:
    """Whether training passed one of `validations` evenly spaced marks, the last of them at `total`."""
    return after * validations // total > before * validations // total


class Selector:
    """Keeps the best policy so far in the output folder, so a run that fails still leaves a good one."""

    def __init__(self, job: StageJob, context: Context, policy: Policy, steps_tolerance: float = 0.0) -> None:
        """A later candidate wins even if it takes up to `steps_tolerance`, as a share, more steps."""
        self._steps_tolerance = steps_tolerance
        validation = job.recipe.validation
        self._context, self._policy, self._horizon = (
            context,
            policy,
            min(validation.horizon, TASKS[job.task].horizon),
        )
        self._seeds = validation.first_seed + np.arange(validation.episodes)
        self._task = make_task(
            job.task, validation.episodes, job.recipe, tip_history=policy.config.tip_history
        )
        self.best: dict[str, Any] = {}

    def _try(self, step: int, label: str) -> dict[str, Any]:
        raw = run_protocols(
            self._task, self._policy, self._seeds, ["completion"], self._horizon, self._context.tick
        )
        row = summarise(raw["completion"])
        favoured = row | {"mean_steps": row["mean_steps"] / (1 + self._steps_tolerance)}
        better = not row["policy_faults"] and (
            not self.best or rank(favoured) >= rank(self.best["validation"])
        )
        if better:
            self.best = {
                "step": step,
                "validation": row,
                "weights": deepcopy(self._policy.model.state_dict()),
            }
            save_policy(self._policy, self._context.folder / POLICY)
        self._context.log(
            f"Validation at {label}: {row['successes']}/{row['episodes']} succeeded, {row['mean_steps']:.0f} mean "
            f"steps, peak {row['max_peak_force_n']:.1f} N{' (best so far)' if better else ''}"
        )
        return row

    def _plot(self, step: int, row: dict[str, Any]) -> None:
        values = {
            "validation/success": 100 * row["successes"] / row["episodes"],
            "validation/steps": row["mean_steps"],
            "validation/peak_force_n": row["max_peak_force_n"],
        }
        self._context.metrics(step, values)

    def validate(self, step: int) -> None:
        self._plot(step, self._try(step, f"{step:,}"))

    def choose_speed(self, speeds: Iterable[float], success_share: float = 1.0) -> float:
        """Try each fixed speed as a candidate at step 0, and leave the policy at the best of them.

        With `success_share` under 1 it is left at the fastest that keeps that share of the best one's successes.
        """
        config, head, rows = self._policy.config, self._policy.model.pace_head, {}
        for speed in sorted(
            {min(speed, top_speed(config.network.chunk_size, config.executed_steps)) for speed in speeds}
        ):
            head.fix(speed)
            rows[speed] = self._try(0, f"speed {speed:g}")
        best = max(reversed(rows), key=lambda speed: rank(rows[speed]))
        if success_share < 1 and (enough := success_share * rows[best]["force_safe_successes"]):
            best = max(speed for speed, row in rows.items() if row["force_safe_successes"] >= enough)
        head.fix(best)
        self._plot(0, rows[best])
        return best

    def save_provisional(self) -> None:
        """Until a validation has chosen one, the latest policy is the checkpoint to fall back on."""
        if not self.best:
            save_policy(self._policy, self._context.folder / POLICY)

    def state(self) -> dict[str, Any]:
        self.save_provisional()
        return self.best

    def finish(self) -> dict[str, Any]:
        """Save the chosen weights again: a killed attempt may have left a later candidate in the folder."""
        if not self.best:
            raise PacactError("No checkpoint could be chosen: each gave actions that are not finite.")
        self._policy.model.load_state_dict({k: torch.as_tensor(v) for k, v in self.best["weights"].items()})
        save_policy(self._policy, self._context.folder / POLICY)
        return {
            "chosen_step": self.best["step"],
            "validation": self.best["validation"],
            "device": self._policy.device.type,
        }
