"""Choosing the checkpoint of a training stage, on validation episodes alone."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from pacact_engine.analysis.episodes import Episodes, summarise
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import write_table
from pacact_engine.core.layout import POLICY, VALIDATION, table_name
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import save_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.pace import top_speed
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import make_task


def rank(row: Mapping[str, Any]) -> list[float]:
    """Higher is better: force-safe successes, then fewer steps. Coverage orders policies that never succeed."""
    return [row["force_safe_successes"], -row["mean_steps"], row["mean_coverage"] or 0]


def validation_due(before: int, after: int, total: int, validations: int) -> bool:
    """Whether training passed one of `validations` evenly spaced marks, the last of them at `total`."""
    return after * validations // total > before * validations // total


class Keeper:
    """Keeps the best policy so far in the output folder, so a run that fails still leaves a good one."""

    def __init__(self, context: Context, policy: Policy) -> None:
        self._context, self._policy = context, policy
        self.best: dict[str, Any] = {}

    def keep(self, step: int, validation: dict[str, Any]) -> None:
        self.best = {
            "step": step,
            "validation": validation,
            "weights": deepcopy(self._policy.model.state_dict()),
        }
        save_policy(self._policy, self._context.folder / POLICY)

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
        self._context.log(f"Chose the checkpoint at {self.best['step']:,}")
        self._policy.model.load_state_dict({k: torch.as_tensor(v) for k, v in self.best["weights"].items()})
        save_policy(self._policy, self._context.folder / POLICY)
        return {
            "chosen_step": self.best["step"],
            "validation": self.best["validation"],
            "device": self._policy.device.type,
        }


class Selector(Keeper):
    """Chooses by episodes in the simulator."""

    def __init__(self, job: StageJob, context: Context, policy: Policy, steps_tolerance: float = 0.0) -> None:
        """A later candidate wins even if it takes up to `steps_tolerance`, as a share, more steps."""
        super().__init__(context, policy)
        validation = job.recipe.validation
        self._steps_tolerance, self._horizon = (
            steps_tolerance,
            min(validation.horizon, TASKS[job.task].horizon),
        )
        self._limits = TASKS[job.task].force_limits
        self._seeds = validation.first_seed + np.arange(validation.episodes)
        self._task = make_task(
            job.task, validation.episodes, job.recipe, tip_history=policy.config.tip_history
        )

    def _run(self, label: str) -> Episodes:
        driver = Controller(self._policy, len(self._seeds))
        raw = run_protocols(
            self._task, driver, self._seeds, ["completion"], self._horizon, self._context.tick
        )["completion"]
        row = summarise(raw, self._limits)
        self._context.log(
            "Validation at {}: {successes}/{episodes} succeeded, {mean_steps:.0f} mean steps".format(
                label, **row
            )
            + ("" if row["max_peak_force_n"] is None else f", peak {row['max_peak_force_n']:.1f} N")
        )
        return raw

    def _consider(self, step: int, raw: Episodes) -> None:
        """Keep the policy if it is the best so far, and store its point on the curves and its episodes."""
        row: dict[str, Any] = dict(summarise(raw, self._limits))
        favoured = row | {"mean_steps": row["mean_steps"] / (1 + self._steps_tolerance)}
        if not row["policy_faults"] and (not self.best or rank(favoured) >= rank(self.best["validation"])):
            self.keep(step, row)
        # The episodes' table comes last, so a reader who finds it finds the others.
        for table in ("poses", "steps", "episodes"):
            write_table(self._context.folder / table_name(f"{VALIDATION}-{step}", table), getattr(raw, table))
        self._plot(step, row)

    def inherit(self, row: dict[str, Any]) -> None:
        """Make the policy the candidate at step 0, with the figures of a validation that it has had."""
        self.keep(0, row)
        self._plot(0, row)

    def _plot(self, step: int, row: dict[str, Any]) -> None:
        values = {
            "validation/success": 100 * row["successes"] / row["episodes"],
            "validation/steps": row["mean_steps"],
        }
        if row["max_peak_force_n"] is not None:
            values["validation/peak_force_n"] = row["max_peak_force_n"]
        self._context.metrics(step, values)

    def validate(self, step: int) -> None:
        self._consider(step, self._run(f"{step:,}"))

    def choose_speed(self, speeds: Iterable[float], with_margin: bool = False) -> float:
        """Try each fixed speed, and make the best of them the candidate at step 0.

        A few dozen episodes cannot tell 100% from 97%. So `with_margin` takes a speed only if the next one up
        holds too. It starts from the top, where episodes are shortest, and stops at two that never fail.
        """
        config, head = self._policy.config, self._policy.model.pace_head
        top = top_speed(config.network.chunk_size, config.executed_steps)
        tried, safe = dict[float, Episodes](), list[int]()
        for speed in sorted({min(speed, top) for speed in speeds}, reverse=True):
            head.fix(speed)
            tried = {speed: self._run(f"speed {speed:g}"), **tried}
            safe.insert(0, (row := summarise(tried[speed], self._limits))["force_safe_successes"])
            if with_margin and safe[:2] == [row["episodes"]] * 2:
                break
        chosen = max(reversed(tried), key=lambda speed: rank(summarise(tried[speed], self._limits)))
        if with_margin and max(safe):
            held = [speed for speed, count in zip(tried, safe, strict=True) if count == max(safe)]
            chosen = max(
                (speed for speed, faster in pairwise(tried) if {speed, faster} <= set(held)), default=held[0]
            )
        head.fix(chosen)
        self._context.log(f"Chose speed {chosen:g}")
        self._consider(0, tried[chosen])
        return chosen
