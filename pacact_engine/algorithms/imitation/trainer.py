"""The updates of pretraining, for any kind of policy."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.augmentation import augment
from pacact_engine.algorithms.optimiser import DivergenceError, Optimiser, as_tensors, update_ema, warm_cosine
from pacact_engine.algorithms.training import Iteration, Trainer, Training
from pacact_engine.evaluation.held_out import HeldOutSelector, log_held_out_error
from pacact_engine.evaluation.selection import Selector, SimulatorSelector
from pacact_engine.policies.devices import pretraining_autocast
from pacact_engine.policies.objective import ERROR, Objective

_DIVERGED_L1 = 1e3
"""In normalised units, where predicting the mean gives under 1."""
_CURVE_POINTS = 200
_MAX_LOG_INTERVAL = 50


class Imitation(Trainer):
    """One iteration is one gradient step. With a moving average, the policy holds that, and a copy learns."""

    # Imitation does not aim at speed. A half-trained policy that is a few steps faster is the worse start.
    steps_tolerance = 0.05
    rate_settings = "pretrain.learning_rate"
    loss_metric = ERROR

    def __init__(self, training: Training, objective: Objective) -> None:
        super().__init__(training)
        self._settings = settings = training.recipe.pretrain
        self._objective = objective
        self._plain_demos = copy(objective.demos)
        """The same samples, never augmented, on which the held-out error is measured."""
        self.policy = training.start
        self.budget = training.job.updates
        self.validations = settings.validations

        schedule = self.policy.config.own_settings().schedule()
        self._ema_decay = schedule.ema_decay
        self._model = deepcopy(self.policy.model) if self._ema_decay else self.policy.model
        rate = settings.learning_rate * schedule.rate_factor
        self._optimiser = Optimiser(self._model, rate, settings.max_grad_norm, settings.weight_decay)
        self._autocast = pretraining_autocast(self._model)
        self._log_interval = min(_MAX_LOG_INTERVAL, max(1, self.budget // _CURVE_POINTS))
        self._unlogged: list[dict[str, float]] = []
        self.parts = {"optimiser": self._optimiser, "own": self}

        # Batches are drawn one ahead of the loop's saved state, so they have their own generator.
        self._batch_rng = np.random.default_rng(training.job.seed)
        # On a CPU, a thread that loads would only take a core from the network.
        self._loader = ThreadPoolExecutor(1) if self.policy.device.type == "cuda" else None
        self._next_batch = self._fetch()

    def _fetch(self) -> Callable[[], Any]:
        self._batch_rng_state = self._batch_rng.bit_generator.state
        drawn = self._objective.draw(self._batch_rng)
        load = partial(self._load, drawn, int(self._batch_rng.integers(2**63)))
        return self._loader.submit(load).result if self._loader else load

    def _load(self, drawn: Any, augment_seed: int) -> Any:
        objective = self._objective
        objective.demos.augment = partial(augment, settings=self.training.recipe.augment, seed=augment_seed)
        if objective.failed:
            objective.failed.chunks.augment = objective.demos.augment
        return objective.load(drawn)

    def selector(self) -> Selector:
        job, context, demos = self.training.job, self.training.context, self._plain_demos
        if not self.training.task.implementation:
            return HeldOutSelector(context, self.policy, demos)
        also = partial(log_held_out_error, context, self.policy, demos) if len(demos.held_out) else None
        return SimulatorSelector(job, context, self.policy, self.steps_tolerance, also)

    def begin(self, selector: Selector) -> None:
        """An untrained policy is no candidate."""

    def iterate(self, done: int) -> Iteration:
        batch = self._next_batch()
        self._next_batch = self._fetch()
        if not self._model.training:
            self._model.train()
        with self._autocast:
            loss, terms = self._objective.losses(self._model, batch)
        self._optimiser.step(
            loss, warm_cosine(done, self.budget) if self._settings.schedule == "cosine" else 1.0
        )
        values = torch.stack([term.detach().float() for term in terms.values()]).tolist()
        self._unlogged.append(dict(zip(terms, values, strict=True)))
        if self._unlogged[-1].get(ERROR, 0) > _DIVERGED_L1:
            raise DivergenceError
        updates = done + 1
        if self._ema_decay:
            update_ema(self.policy.model, self._model, self._ema_decay, updates)

        if updates % self._log_interval and updates < self.budget:
            return Iteration(1, {})
        metrics = {name: float(np.mean([row[name] for row in self._unlogged])) for name in terms}
        self._unlogged = []
        return Iteration(1, metrics)

    def report(self, done: int) -> dict[str, Any]:
        return {"updates": done}

    def state_dict(self) -> dict[str, Any]:
        """Return what the optimiser does not hold."""
        average = self.policy.model.state_dict() if self._ema_decay else {}
        return {"rng": self._batch_rng_state, "unlogged": self._unlogged, "average": average}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state."""
        self._batch_rng.bit_generator.state = saved["rng"]
        self._next_batch = self._fetch()
        self._unlogged = saved["unlogged"]
        if self._ema_decay:
            self.policy.model.load_state_dict(as_tensors(saved["average"]))
