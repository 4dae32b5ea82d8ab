"""Exploration along a whole chunk.

Independent noise on each action averages out before it moves the tool anywhere. Here the chunk is cut into a few
parts, and each coordinate drifts by one random amount along each part, and stays there. A decision is then a few
standard normal numbers z: (ramps, d) drifts, and one for the log of the playback speed.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pacact_engine.core.features import Array
from pacact_engine.policies.policy import Policy

_WAYPOINTS = 4
_FINE_SIGMAS = 6.0


def ramps(steps: int, count: int) -> Array:
    """Return (steps, count) ramps. Each rises from 0 along its own part of the chunk, and then stays.

    The parts grow longer, since an error that the policy has just seen is best mended at once. The ramps are
    scaled so that standard normal weights give the last step a variance of 1.
    """
    count = min(count, steps)
    knots = np.maximum(np.round(steps * np.linspace(0, 1, count + 1) ** 2), np.arange(count + 1))
    time = np.arange(1, steps + 1)[:, None]
    return ((time - knots[:-1]) / np.diff(knots)).clip(0, 1) / math.sqrt(count)


class ChunkNoise:
    """Converts between drifts, in standard deviations, and changes to a policy's normalised (c, d) actions."""

    def __init__(
        self,
        policy: Policy,
        sigma: Array,
        ramp_count: int,
        motion_share: float = 0.0,
        limits: Sequence[Any] | None = None,
    ) -> None:
        """`sigma` is each coordinate's physical standard deviation at the chunk's end, (d,), if it does not move.

        One that moves is noisier, by `motion_share` of its motion. So a descent through the air explores by
        millimetres in height, and a slide along a surface by tenths. `limits` are the lowest and the highest action.
        """
        config = policy.config
        steps = config.executed_steps
        scale = policy.action_scale(steps)
        self._mean = policy.tensor(scale.mean.copy())
        self._std = policy.tensor(scale.std.copy())
        self._sigma = policy.tensor(sigma)
        self._motion_share = motion_share
        # Actions that are measured from the tip do not say where they end up.
        if limits is None or config.relative_actions:
            limits = np.full(len(sigma), -np.inf), np.full(len(sigma), np.inf)
        low, high = (policy.tensor(np.array(limit, float)) for limit in limits)
        # A coordinate without a limit has None, which has become NaN.
        self._low = low.nan_to_num(-math.inf)
        self._high = high.nan_to_num(math.inf)
        self._adds = torch.tensor(config.increments or (False,) * config.action_size, device=policy.device)
        self._ramps = policy.tensor(ramps(steps, ramp_count))
        self._inverse = torch.linalg.pinv(self._ramps)
        self.shape = self._ramps.shape[1], config.action_size
        """Of one decision's drifts."""

        self._waypoints = np.unique(np.ceil(np.linspace(0, steps, _WAYPOINTS + 1)[1:])).astype(int) - 1
        last = policy.action_scale(config.network.chunk_size)
        self._centre = torch.where(self._adds, 0, policy.tensor(last.mean[-1].copy()))
        self._reach = torch.where(self._adds, steps, 1) * policy.tensor(last.std[-1].copy())
        self._is_absolute = ~self._adds & (not config.relative_actions)

    def _path(self, actions: Tensor) -> Tensor:
        """Add up the coordinates that are increments, so that all of (..., c, d) are places along the path."""
        return torch.where(self._adds, actions.cumsum(dim=-2), actions)

    def _moves(self, path: Tensor) -> Tensor:
        """Return how far a (..., c, d) path has moved at each step."""
        return torch.where(self._is_absolute, path - path[..., :1, :], path)

    def sigma(self, actions: Tensor) -> Tensor:
        """Return the (..., 1, d) physical standard deviations for (..., c, d) normalised actions."""
        motion = self._moves(self._path(actions * self._std + self._mean))[..., -1:, :]
        return torch.hypot(self._sigma, self._motion_share * motion)

    def change(self, drifts: Tensor, sigma: Tensor) -> Tensor:
        """Return the (..., c, d) change in normalised actions that (..., ramps, d) drifts make."""
        path = self._ramps @ drifts * sigma
        strides = path.diff(dim=-2, prepend=torch.zeros_like(path[..., :1, :]))
        return torch.where(self._adds, strides, path) / self._std

    def drifts(self, change: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
        """Return the drifts that come nearest to a change, and the (..., c, d) rest, both in standard deviations."""
        path = self._path(change * self._std) / sigma
        drifts = self._inverse @ path
        return drifts, path - self._ramps @ drifts

    def beyond_limits(self, actions: Tensor) -> Tensor:
        """Return how far (..., c, d) normalised actions lie outside the task's limits, in standard deviations."""
        physical = actions * self._std + self._mean
        return (physical - physical.clamp(self._low, self._high).detach()) / self._sigma

    def features(self, actions: Tensor) -> Tensor:
        """Describe (..., c, d) normalised actions to a critic, by a few places along their path.

        Each place comes twice: on the scale of the motion, and squashed on the scale of the noise, which resolves
        a small press or lift.
        """
        path = self._path((actions * self._std + self._mean).clamp(self._low, self._high))
        places = path[..., self._waypoints, :]
        moves = self._moves(path)[..., self._waypoints, :]
        coarse = (places - self._centre) / self._reach
        fine = torch.tanh(moves / (_FINE_SIGMAS * self._sigma))
        return torch.cat([coarse.flatten(-2), fine.flatten(-2)], dim=-1)
