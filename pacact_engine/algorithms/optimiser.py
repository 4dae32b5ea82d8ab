"""AdamW with gradient clipping, which refuses to write a broken value into the weights."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn


class DivergenceError(ArithmeticError):
    """A loss, gradient or action is not finite, or is far beyond any that training recovers from."""


def as_tensors(arrays: dict[str, Any]) -> dict[str, Tensor]:
    """Turn a saved state's arrays back into tensors."""
    return {name: torch.as_tensor(value).clone() for name, value in arrays.items()}


class Optimiser:
    """Trains a module. Its saved state holds the module's weights too."""

    def __init__(
        self,
        module: nn.Module,
        rate: float,
        max_grad_norm: float = 1.0,
        weight_decay: float = 0.0,
        rate_factors: dict[str, float] | None = None,
    ) -> None:
        """`rate_factors` multiply the rate of the parameters whose names start with their keys."""
        self.module = module
        self._max_grad_norm = max_grad_norm
        self._parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        by_rate = defaultdict(list)
        for name, parameter in module.named_parameters():
            factors = (factor for start, factor in (rate_factors or {}).items() if name.startswith(start))
            if parameter.requires_grad:
                by_rate[rate * next(factors, 1)].append(parameter)
        self._peak_rates = list(by_rate)
        groups = [{"params": parameters} for parameters in by_rate.values()]
        self._adamw = torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True)

    def step(self, loss: Tensor, rate_share: float = 1.0) -> None:
        """Take one gradient step at a share of the peak rate, or raise `DivergenceError`."""
        self._adamw.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._parameters, self._max_grad_norm, foreach=True)
        if not torch.isfinite(loss + norm):
            raise DivergenceError
        for group, peak_rate in zip(self._adamw.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak_rate * rate_share
        self._adamw.step()

    def state_dict(self) -> dict[str, Any]:
        """Return the weights and Adam's moments."""
        return {"weights": self.module.state_dict(), "moments": self._adamw.state_dict()["state"]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state."""
        self.module.load_state_dict(as_tensors(saved["weights"]))
        moments = {int(index): as_tensors(values) for index, values in saved["moments"].items()}
        self._adamw.load_state_dict(self._adamw.state_dict() | {"state": moments})
        # The fused kernel reads the moments in the order of the weights' memory, which a file does not keep.
        for parameter, state in self._adamw.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                state[name] = torch.empty_like(parameter).copy_(state[name])


def warm_cosine(done: int, total: int) -> float:
    """Return the share of the peak rate after `done` of `total` steps: up over the first 5%, then down to 0."""
    return min(1.0, (done + 1) / (0.05 * total)) * (1 + math.cos(math.pi * done / total)) / 2


@torch.no_grad()
def update_ema(average: nn.Module, latest: nn.Module, decay: float, updates: int) -> None:
    """Move an exponential moving average of the weights. Early on it forgets faster."""
    weight = 1 - min(decay, (1 + updates) / (10 + updates))
    for averaged, parameter in zip(average.parameters(), latest.parameters(), strict=True):
        averaged.lerp_(parameter, weight)
