"""Gradient steps that refuse to write a broken value into the weights, and state for resuming."""

from typing import Any

import torch
from torch import Tensor, nn


class NotFiniteError(ArithmeticError):
    pass


class Learner:
    """A module with its optimiser."""

    def __init__(
        self, module: nn.Module, rate: float, max_grad_norm: float, weight_decay: float = 0.0
    ) -> None:
        self.module, self._rate, self._max_grad_norm = module, rate, max_grad_norm
        self._parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._optimiser = torch.optim.AdamW(self._parameters, rate, weight_decay=weight_decay, fused=True)

    def step(self, loss: Tensor, rate_share: float = 1.0) -> None:
        self._optimiser.param_groups[0]["lr"] = self._rate * rate_share
        self._optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._parameters, self._max_grad_norm, foreach=True)
        if not torch.isfinite(loss + norm):
            raise NotFiniteError
        self._optimiser.step()

    def state(self) -> dict[str, Any]:
        return {"module": self.module.state_dict(), "moments": self._optimiser.state_dict()["state"]}

    def restore(self, state: dict[str, Any]) -> None:
        self.module.load_state_dict(as_tensors(state["module"]))
        moments = {}
        for index, saved in state["moments"].items():
            # The fused step needs each moment laid out in memory like its parameter.
            like = self._parameters[int(index)]
            moments[int(index)] = {
                name: torch.empty_like(like).copy_(value) if value.shape == like.shape else value
                for name, value in as_tensors(saved).items()
            }
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})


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
