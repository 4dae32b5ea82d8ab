"""A task seen from above, in mm, for the replay and the figures."""

from dataclasses import dataclass
from typing import Any

Shape = dict[str, Any]
"""A `role`, which sets its look, and either `points` or a circle's `x`, `y` and `radius`."""


@dataclass(frozen=True)
class Drawing:
    shapes: tuple[Shape, ...]
    x_mm: tuple[float, float]
    y_mm: tuple[float, float]
    origin: str = "the part's centre"
    moving: tuple[Shape, ...] = ()
    """A loose part, in its own frame. Without one, the view is centred on the part."""
    milestones: tuple[str, ...] = ()
    """What stands in for regions, if the task has none to touch."""


def rectangle(role: str, centre: tuple[float, float], size: tuple[float, float]) -> Shape:
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    return {
        "role": role,
        "points": [(centre[0] + x * size[0] / 2, centre[1] + y * size[1] / 2) for x, y in corners],
    }
