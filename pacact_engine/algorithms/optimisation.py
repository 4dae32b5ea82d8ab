"""Gradient steps that refuse to write a broken value into the weights, and state for resuming."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

_ADAMW: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "max_exp_avg_sqs": [],
    "maximize": False,
    "fused": True,
}


class DivergenceError(ArithmeticError):
    """A loss, gradient or action is not finite, or is far beyond any that training recovers from."""


class Learner:
    """A module with its AdamW state. torch's functional AdamW spares each job two seconds of imports."""

    def __init__(
        self,
        module: nn.Module,
        rate: float,
        max_grad_norm: float,
        weight_decay: float = 0.0,
        factors: dict[str, float] | None = None,
    ) -> None:
        """`factors` multiply the rate of the parameters whose names start with their keys."""
        self.module, self._max_grad_norm, self._weight_decay = module, max_grad_norm, weight_decay
        named = {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}
        self._parameters: list[Tensor] = list(named.values())
        self._by_rate: dict[float, list[int]] = defaultdict(list)
        for index, name in enumerate(named):
            factor = next((factor for start, factor in (factors or {}).items() if name.startswith(start)), 1)
            self._by_rate[rate * factor].append(index)
        self._moments = {
            "exp_avgs": [torch.zeros_like(parameter) for parameter in self._parameters],
            "exp_avg_sqs": [torch.zeros_like(parameter) for parameter in self._parameters],
            "state_steps": [parameter.new_zeros(()) for parameter in self._parameters],
        }

    def step(self, loss: Tensor, rate_share: float = 1.0) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._parameters, self._max_grad_norm, foreach=True)
        if not torch.isfinite(loss + norm):
            raise DivergenceError
        lists: dict[str, Any] = {"params": self._parameters, "grads": [one.grad for one in self._parameters]}
        with torch.no_grad():
            for rate, indices in self._by_rate.items():
                used = [index for index in indices if lists["grads"][index] is not None]
                chosen: Any = {
                    key: [values[i] for i in used] for key, values in (lists | self._moments).items()
                }
                adamw(**chosen, lr=rate * rate_share, weight_decay=self._weight_decay, **_ADAMW)

    def state(self) -> dict[str, Any]:
        return {"module": self.module.state_dict(), **self._moments}

    def restore(self, state: dict[str, Any]) -> None:
        self.module.load_state_dict(as_tensors(state["module"]))
        for name, moments in self._moments.items():
            for moment, saved in zip(moments, state[name], strict=True):
                moment.copy_(torch.tensor(saved))


def as_tensors(arrays: dict[str, Any]) -> dict[str, Tensor]:
    return {name: torch.tensor(value) for name, value in arrays.items()}


def generator_states() -> dict[str, Tensor]:
    states = {"cpu": torch.get_rng_state()}
    return states | {"cuda": torch.cuda.get_rng_state()} if torch.cuda.is_available() else states


def restore_generators(saved: dict[str, Any]) -> None:
    states = as_tensors(saved)
    torch.set_rng_state(states["cpu"])
    if "cuda" in states and torch.cuda.is_available():
        torch.cuda.set_rng_state(states["cuda"])


@torch.no_grad()
def follow(average: nn.Module, latest: nn.Module, decay: float, updates: int) -> None:
    """Move an exponential moving average of the weights. Early on it forgets faster."""
    weight = 1 - min(decay, (1 + updates) / (10 + updates))
    torch._foreach_lerp_(list(average.parameters()), list(latest.parameters()), weight)
