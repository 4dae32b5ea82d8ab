"""The updates of pretraining, for any kind of policy."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.imitation import ERROR, Objective, warm_cosine
from pacact_engine.algorithms.optimisation import (
    DivergenceError,
    Learner,
    as_tensors,
    follow,
    generator_states,
    restore_generators,
)
from pacact_engine.policies.devices import pretraining_autocast
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.settings.policy import Pretrain

_DIVERGED_L1 = 1e3
"""In normalised units, where predicting the mean gives under 1."""


class Pretraining:
    """With a moving average, the policy holds that, and a copy of its network learns."""

    def __init__(
        self,
        policy: Policy,
        objective: Objective,
        settings: Pretrain,
        updates: int,
        seed: int,
        saved: Any = None,
    ) -> None:
        self._policy, self._objective, self._settings, self._updates = policy, objective, settings, updates
        denoising = policy.config.diffusion or policy.config.fact
        self._decay = denoising.ema_decay if denoising else 0.0
        self._model = deepcopy(policy.model) if self._decay else policy.model
        rate = settings.learning_rate * (denoising.rate_factor if denoising else 1)
        self._learner = Learner(self._model, rate, settings.max_grad_norm, settings.weight_decay)
        self._autocast = pretraining_autocast(self._model)
        self._rng, self.done = np.random.default_rng(seed), 0
        if saved:
            self.done, self._rng.bit_generator.state = saved["done"], saved["rng"]
            self._learner.restore(saved["learner"])
            restore_generators(saved["torch"])
            if self._decay:
                policy.model.load_state_dict(as_tensors(saved["average"]))
        # On a CPU, a thread that loads would only take a core from the network.
        self._loader = ThreadPoolExecutor(1) if policy.device.type == "cuda" else None
        self._fetch()

    def _fetch(self) -> None:
        self._rng_state = self._rng.bit_generator.state
        load = partial(self._objective.load, self._objective.draw(self._rng))
        self._next = self._loader.submit(load).result if self._loader else load

    def update(self) -> dict[str, float]:
        batch = self._next()
        self._fetch()
        if not self._model.training:
            self._model.train()
        with self._autocast:
            loss, terms = self._objective.losses(self._model, batch)
        share = warm_cosine(self.done, self._updates) if self._settings.schedule == "cosine" else 1.0
        self._learner.step(loss, share)
        metrics = dict(
            zip(terms, torch.stack([one.detach().float() for one in terms.values()]).tolist(), strict=True)
        )
        if metrics[ERROR] > _DIVERGED_L1:
            raise DivergenceError
        self.done += 1
        if self._decay:
            follow(self._policy.model, self._model, self._decay, self.done)
        return metrics

    def state(self) -> dict[str, Any]:
        average = {"average": self._policy.model.state_dict()} if self._decay else {}
        generators = {"rng": self._rng_state, "torch": generator_states()}
        return {"done": self.done, "learner": self._learner.state(), **generators, **average}
