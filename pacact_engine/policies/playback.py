"""Playback speed: the c executed actions are read from the K predicted ones at a playback speed."""

import torch
from torch import Tensor, nn

_HIDDEN = 32
_REACH = 1.5
"""The furthest that playback reads, in chunks."""


class SpeedHead(nn.Sequential):
    """From the pooled encoder output to the log of the speed. It starts at a constant speed of 1."""

    def __init__(self, width: int) -> None:
        super().__init__(nn.Linear(width, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1))
        self.fix(1.0)

    @torch.no_grad()
    def fix(self, speed: float) -> None:
        """Make the speed the same for every observation."""
        self.get_parameter("2.weight").zero_()
        self.get_parameter("2.bias").fill_(speed).log_()


def top_speed(chunk_size: int, steps: int) -> float:
    """Return the highest speed at which `steps` actions can be read from a chunk."""
    return _REACH * chunk_size / steps


def _resample(positions: Tensor, speed: Tensor, steps: int) -> Tensor:
    """Past its end the chunk goes straight on, at the velocity of its last eighth."""
    size = positions.shape[1]
    last, tail = size - 1, max(1, size // 8)
    time = torch.arange(1, steps + 1, device=speed.device) * speed.clamp(1.0, top_speed(size, steps)) - 1
    before = time.detach().floor().long().clamp(0, last)
    velocity = (positions[:, last:] - positions[:, max(0, last - tail), None]) / tail
    velocities = torch.cat([positions.diff(dim=1), velocity], dim=1)
    rows = torch.arange(len(positions), device=speed.device)[:, None]
    return positions[rows, before] + (time - before)[..., None] * velocities[rows, before]


def play_back(actions: Tensor, speed: Tensor, steps: int, increments: tuple[bool, ...] = ()) -> Tensor:
    """(n, K, d) actions and (n, 1) speeds to (n, steps, d). Step i lands where step i * speed would have."""
    if not increments:
        return _resample(actions, speed, steps)
    adds = torch.tensor(increments, device=actions.device)
    played = _resample(torch.where(adds, actions.cumsum(dim=1), actions), speed, steps)
    return torch.where(adds, played.diff(dim=1, prepend=torch.zeros_like(played[:, :1])), played)
