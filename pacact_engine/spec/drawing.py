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
    """The loose parts, each in its own frame. A shape of any but the first has its number, from 2, as `part`."""
    milestones: tuple[str, ...] = ()
    """What stands in for regions, if the task has none to touch."""

    @property
    def loose_parts(self) -> int:
        """The number of parts whose place each step gives."""
        return max((shape.get("part", 1) for shape in self.moving), default=1)


def loose_columns(part: int) -> tuple[str, ...]:
    """Return the columns of the steps table that hold a loose part's x, y, z and yaw. Parts count from 1."""
    prefix = "loose" if part == 1 else f"loose_{part}"
    return tuple(f"{prefix}_{name}" for name in ("x_mm", "y_mm", "z_mm", "yaw_rad"))


def rectangle(role: str, centre: tuple[float, float], size: tuple[float, float]) -> Shape:
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    return {
        "role": role,
        "points": [(centre[0] + x * size[0] / 2, centre[1] + y * size[1] / 2) for x, y in corners],
    }
