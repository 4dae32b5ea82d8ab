"""A task seen from above, in mm, for the replay and the figures."""

from dataclasses import dataclass
from typing import Any

Shape = dict[str, Any]
"""A `role`, which sets its look, and either `points` or a circle's `x`, `y` and `radius`."""

PARTS_CENTRE = "the part's centre"


@dataclass(frozen=True)
class Drawing:
    """The fixed shapes of a task, and the range of each axis."""

    shapes: tuple[Shape, ...]
    x_mm: tuple[float, float]
    y_mm: tuple[float, float]
    origin: str = PARTS_CENTRE
    """What the axes count from, in words. With the default, each episode's view is centred on its part."""
    moving: tuple[Shape, ...] = ()
    """A loose part, in its own frame."""
    milestones: tuple[str, ...] = ()
    """What stands in for regions, if the task has none to touch."""


def rectangle(role: str, centre: tuple[float, float], size: tuple[float, float]) -> Shape:
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    return {
        "role": role,
        "points": [(centre[0] + x * size[0] / 2, centre[1] + y * size[1] / 2) for x, y in corners],
    }
