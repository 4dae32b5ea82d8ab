"""Choosing the checkpoint of a training stage, on validation episodes alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch

from pacact_engine.analysis.episodes import Episodes, Measures, summarise
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.core.files import read_json, write_table
from pacact_engine.core.layout import JOB, POLICY, RESULT, VALIDATION, table_name
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.planning.plan import RUN_SETTINGS, StageJob
from pacact_engine.policies.checkpoint import save_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.limit_fitting import ActionExtent
from pacact_engine.policies.limits import Limits
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.wrappers.stalling import Stalling


class Choice(TypedDict):
    """What a training job's result says of its checkpoint."""

    chosen_step: int
    validation: Mapping[str, Any]
    device: str


class Validated(NamedTuple):
    """One run of the validation episodes."""

    raw: Episodes
    measures: Measures
    extent: ActionExtent | None = None


def rank(measures: Measures, steps_tolerance: float = 0.0) -> list[float]:
    """Higher is better: force-safe successes, then fewer steps. Coverage orders policies that never succeed."""
    steps = measures["mean_steps"] / (1 + steps_tolerance)
    return [measures["force_safe_successes"], -steps, measures["mean_coverage"] or 0]


class Selector(ABC):
    """Keeps the best policy so far in the output folder, so that a run which fails still leaves a good one."""

    def __init__(self, context: Context, policy: Policy) -> None:
        self.context = context
        self.policy = policy
        self.best: dict[str, Any] = {}
        """The step, the validation's measures, the weights and the limits of the best candidate."""
        self._start_limits = policy.config.limits or Limits()

    @abstractmethod
    def validate(self, step: int) -> None:
        """Measure the policy as it is now, and keep it if it is the best so far."""

    def _save(self) -> None:
        save_policy(self.policy, self.context.folder / POLICY)

    def _set_limits(self, limits: Limits) -> None:
        self.policy.config = self.policy.config.model_copy(update={"limits": limits})

    def keep(self, step: int, validation: Mapping[str, Any], extent: ActionExtent | None = None) -> None:
        """Make the policy as it is now the best candidate. Its limits grow to cover the `extent` of its actions."""
        limits = extent.covered_by(self._start_limits) if extent else self._start_limits
        self._set_limits(limits)
        self.best = {
            "step": step,
            "validation": validation,
            "weights": deepcopy(self.policy.model.state_dict()),
            "limits": limits.model_dump_json(),
        }
        self._save()

    def state_dict(self) -> dict[str, Any]:
        """Return the best candidate. Until there is one, the latest policy is saved as the one to fall back on."""
        if not self.best:
            self._save()
        return self.best

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state."""
        self.best = saved

    def finish(self) -> Choice:
        """Save the chosen weights again: a killed attempt may have left a later candidate in the folder."""
        if not self.best:
            raise PacactError("No checkpoint could be chosen: each gave actions that are not finite.")
        self.context.log(f"Chose the checkpoint at {self.best['step']:,}")
        self.policy.model.load_state_dict(
            {name: torch.as_tensor(value) for name, value in self.best["weights"].items()}
        )
        self._set_limits(Limits.model_validate_json(self.best["limits"]))
        self._save()
        return Choice(
            chosen_step=self.best["step"], validation=self.best["validation"], device=self.policy.device.type
        )


class SimulatorSelector(Selector):
    """Chooses by episodes in the simulator."""

    def __init__(
        self,
        job: StageJob,
        context: Context,
        policy: Policy,
        steps_tolerance: float = 0.0,
        also_measure: Callable[[int], Any] | None = None,
    ) -> None:
        """A later candidate wins even if it takes up to `steps_tolerance`, as a share, more steps."""
        super().__init__(context, policy)
        self._job = job
        self._info = TASKS[job.task]
        self._steps_tolerance = steps_tolerance
        self._also_measure = also_measure
        settings = job.recipe.validation
        self._horizon = min(settings.horizon, self._info.horizon)
        self._seeds = settings.first_seed + np.arange(settings.episodes)
        self._task = make_task(
            job.task, settings.episodes, job.recipe, training=True, memory=policy.config.memory
        )
        if settings.stall_steps and "progress_mm" in self._info.signal_names:
            self._task = Stalling(self._task, settings.episodes, settings.stall_steps)
        if bounds := self._task.action_bounds() or self._info.action_limits:
            self._start_limits = self._start_limits.of_task(job.task, *bounds)
            self._set_limits(self._start_limits)

    @contextmanager
    def driver(self, seeds: Array) -> Iterator[Controller]:
        """Give the driver of the validation episodes."""
        yield Controller(self.policy, seeds)

    def run(self, label: str) -> Validated:
        """Play the validation episodes with the policy as it is now."""
        self.policy.model.eval()
        with self.driver(self._seeds) as driver:
            driver.extent = ActionExtent(self.policy.config)
            recorded = run_protocols(
                self._task, self._info, driver, self._seeds, ["completion"], self._horizon, self.context.tick
            )
        measures = summarise(recorded["completion"], self._info.force_limits)
        message = "{successes}/{episodes} succeeded, {mean_steps:.0f} mean steps".format(**measures)
        if measures["max_peak_force_n"] is not None:
            message += f", peak {measures['max_peak_force_n']:.1f} N"
        self.context.log(f"Validation at {label}: {message}")
        return Validated(recorded["completion"], measures, driver.extent)

    def _plot(self, step: int, measures: Measures) -> None:
        values = {
            "validation/success": 100 * measures["successes"] / measures["episodes"],
            "validation/steps": measures["mean_steps"],
        }
        if measures["max_peak_force_n"] is not None:
            values["validation/peak_force_n"] = measures["max_peak_force_n"]
        self.context.metrics(step, values)

    def consider(self, step: int, validated: Validated) -> None:
        """Keep the policy if it is the best so far, and store its point on the curves and its episodes."""
        measures = validated.measures
        is_better = not self.best or rank(measures, self._steps_tolerance) >= rank(self.best["validation"])
        if is_better and not measures["policy_faults"]:
            self.keep(step, measures, validated.extent)
        # The episodes' table comes last, so a reader who finds it finds the others.
        for table in ("poses", "steps", "episodes"):
            path = self.context.folder / table_name(f"{VALIDATION}-{step}", table)
            write_table(path, getattr(validated.raw, table))
        self._plot(step, measures)

    def validate(self, step: int) -> None:
        if self._also_measure:
            self._also_measure(step)
        self.consider(step, self.run(f"{step:,}"))

    def validate_start(self, start: Policy) -> Measures:
        """Make the policy the candidate at step 0. If its own job ran these very episodes, they are not run again."""
        earlier = read_json(self.context.input / JOB)
        is_same = (
            all(
                earlier["settings"].get(key) == self._job.settings.get(key)
                for key in ("validation", "randomise")
            )
            and start.config.ensemble_decay is None
            and start.config.executed_steps == self.policy.config.executed_steps
            and RUN_SETTINGS not in self._job.arguments
        )
        if not is_same:
            validated = self.run("0")
            self.consider(0, validated)
            return validated.measures
        measures: Measures = read_json(self.context.input / RESULT)["validation"]
        self.keep(0, measures)
        self._plot(0, measures)
        return measures
