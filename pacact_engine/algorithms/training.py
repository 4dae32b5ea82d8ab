"""The one training loop. Pretraining and every method's algorithm run through it.

The loop validates, chooses the checkpoint, logs metrics, reports progress, and saves and restores the state.
An algorithm gives only a `Trainer`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from pacact_engine.algorithms.collector import Collector
from pacact_engine.algorithms.optimiser import DivergenceError, as_tensors
from pacact_engine.core.errors import DivergedError
from pacact_engine.core.layout import POLICY
from pacact_engine.evaluation.selection import Choice, Selector, SimulatorSelector
from pacact_engine.planning.plan import RUN_SETTINGS, StageJob
from pacact_engine.policies.checkpoint import read_input_policy
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.groups import BaseRecipe
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.wrappers.stalling import Stalling


@dataclass(frozen=True)
class Training:
    """All that a trainer is built from."""

    job: StageJob
    context: Context
    start: Policy
    """The policy as it is before this stage."""
    rng: np.random.Generator
    """Seeded, and saved with the job's state, as torch's own generator is. Draw from no other."""

    @property
    def recipe(self) -> BaseRecipe:
        """The settings. Only those that the algorithm declares hold the spec's values."""
        return self.job.recipe

    @property
    def task(self) -> TaskInfo:
        """The description of the task."""
        return TASKS[self.job.task]

    def collector(
        self,
        environments: int,
        horizon: int | None = None,
        patience: int | None = None,
        *,
        stall_steps: int = 0,
        augmented: bool = True,
        rng: np.random.Generator | None = None,
    ) -> Collector:
        """Build environments with the spec's reward, randomisation and image augmentation.

        By default episodes last the task's horizon. With `stall_steps`, one fails after so long without progress.
        A trainer that gives its own `rng` must save it too.
        """
        task = make_task(
            self.job.task, environments, self.recipe, training=True, memory=self.start.config.memory
        )
        if stall_steps:
            task = Stalling(task, environments, stall_steps)
        horizon = horizon or self.task.horizon
        collector = Collector(task, self.task, environments, horizon, patience or horizon, rng or self.rng)
        if augmented:
            collector.augmentation = self.recipe.augment
        return collector


class Iteration(NamedTuple):
    """What one iteration of training took, and what it measured."""

    steps: int
    """In the budget's unit: control steps, or gradient steps in pretraining."""
    metrics: dict[str, float]


class Stateful(Protocol):
    """A part of a trainer that changes as it trains, such as an `Optimiser` or a `Collector`."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, saved: dict[str, Any], /) -> Any: ...


class Trainer(ABC):
    """An algorithm. Its constructor takes a `Training`, and sets `policy`, `budget` and `parts`."""

    policy: Policy
    """What is validated and saved."""
    budget: int
    """Training ends with the iteration that passes it."""
    parts: dict[str, Stateful]
    """All that changes between iterations. A stopped job resumes exactly if nothing is missing here."""
    validations = 5
    steps_tolerance = 0.0
    """A later checkpoint wins even if its episodes take this much longer, as a share."""
    rate_settings = "learning rate"
    loss_metric = "loss"
    """If training diverges, the message names the first, and the curve of the second is marked."""

    def __init__(self, training: Training) -> None:
        self.training = training

    @staticmethod
    def read_start(job: StageJob, context: Context) -> Policy:
        """Return the policy as it is before this stage: by default, the checkpoint of the job's input."""
        return read_input_policy(context.input / POLICY, job.arguments.get(RUN_SETTINGS))

    def selector(self) -> Selector:
        """Return what validates the policy and keeps the best checkpoint."""
        return SimulatorSelector(self.training.job, self.training.context, self.policy, self.steps_tolerance)

    def begin(self, selector: Any) -> None:
        """Prepare the first iteration. Training can make a policy worse, so its start is a candidate too."""
        selector.validate(0)

    @abstractmethod
    def iterate(self, done: int) -> Iteration:
        """Train a little. `done` is how much of the budget is spent."""

    def report(self, done: int) -> dict[str, Any]:
        """Return what the job's result says of the training, beside the chosen checkpoint."""
        return {"environment_steps": done}

    def close(self) -> None:  # noqa: B027 (most trainers hold nothing open)
        """Release what it holds open, however training has ended."""


def validation_due(before: int, after: int, total: int, validations: int) -> bool:
    """Return whether training passed one of `validations` evenly spaced marks, the last of them at `total`."""
    return after * validations // total > before * validations // total


def _generator_states(rng: np.random.Generator) -> dict[str, Any]:
    of_torch = {"cpu": torch.get_rng_state()}
    if torch.cuda.is_available():
        of_torch["cuda"] = torch.cuda.get_rng_state()
    return {"numpy": rng.bit_generator.state, "torch": of_torch}


def _restore_generators(rng: np.random.Generator, saved: dict[str, Any]) -> None:
    rng.bit_generator.state = saved["numpy"]
    of_torch = as_tensors(saved["torch"])
    torch.set_rng_state(of_torch["cpu"])
    if "cuda" in of_torch and torch.cuda.is_available():
        torch.cuda.set_rng_state(of_torch["cuda"])


def train(trainer: Trainer, saved: dict[str, Any] | None) -> dict[str, Any]:
    """Train to the end of the budget, from the start or from a saved state, and return the job's result."""
    context, rng = trainer.training.context, trainer.training.rng
    selector = trainer.selector()
    done = 0

    def state() -> dict[str, Any]:
        return {
            "done": done,
            "budget": trainer.budget,
            "selector": selector.state_dict(),
            "generators": _generator_states(rng),
            "parts": {name: part.state_dict() for name, part in trainer.parts.items()},
        }

    if saved:
        done, trainer.budget = saved["done"], saved["budget"]
        selector.load_state_dict(saved["selector"])
        for name, part in trainer.parts.items():
            part.load_state_dict(saved["parts"][name])
        _restore_generators(rng, saved["generators"])
    else:
        trainer.begin(selector)
        state()  # A task that cannot be saved fails now, and there is a checkpoint from the start.

    while done < trainer.budget:
        try:
            iteration = trainer.iterate(done)
        except DivergenceError:
            context.metrics(done + 1, {trainer.loss_metric: np.nan})
            raise DivergedError(f"step {done + 1:,}", trainer.rate_settings) from None
        done += iteration.steps
        if iteration.metrics:
            context.metrics(done, iteration.metrics)
        if validation_due(done - iteration.steps, done, trainer.budget, trainer.validations):
            selector.validate(done)
        context.progress(done, trainer.budget, state)
    if not trainer.budget:
        context.progress(1, 1, dict)
    choice: Choice = selector.finish()
    return {**trainer.report(done), **choice}
