"""What a task declares of the way to success: its milestones, its path and its force limits."""

from dataclasses import dataclass, field

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.spec.drawing import PARTS_CENTRE
from pacact_engine.spec.task_info import ForceLimits
from pacact_engine.spec.tasks import TASKS


def _no_points() -> Array:
    return np.zeros((0, 2))


@dataclass(frozen=True, eq=False)
class Course:
    """The defaults describe a task that declares nothing, or is not installed."""

    control_hz: int = 10
    limits: ForceLimits = field(default_factory=ForceLimits)
    needs_contact: bool = False
    """Whether the task has a signal for contact that it asked for and did not get."""
    milestones: int = 0
    names: tuple[str, ...] = ()
    """Of the milestones, unless they are regions to touch."""
    regions_mm: Array = field(default_factory=_no_points)
    """(regions, 2): their centres, in the order in which they count."""
    tolerance_mm: float = 0.0
    """The regions' radius."""
    path_mm: Array = field(default_factory=_no_points)
    """(corners, 2): the ideal path through the regions."""
    is_centred_on_part: bool = False

    @property
    def has_path(self) -> bool:
        """Whether there is a path to follow. Without regions, a drawing's reference line is only an outline."""
        return len(self.path_mm) > 1 and len(self.regions_mm) > 0

    def milestone_name(self, number: int) -> str:
        """Return the name of a milestone, counted from 1."""
        if number <= len(self.names):
            return f"milestone {number} ({self.names[number - 1]})"
        return f"region {number}" if len(self.regions_mm) else f"milestone {number}"

    def stretch_name(self, reached: int) -> str:
        """Return where an episode is that has reached some milestones, such as `after region 2`."""
        return f"after {self.milestone_name(reached)}" if reached else f"before {self.milestone_name(1)}"

    def off_path_mm(self, points_mm: Array) -> Array:
        """Return the distance from each of (n, 2) points to the nearest point of the path."""
        starts, legs = self.path_mm[:-1], np.diff(self.path_mm, axis=0)
        # Each of these is (n, legs).
        x_mm, y_mm = (points_mm[:, None, axis] - starts[:, axis] for axis in (0, 1))
        squared_lengths = np.maximum(np.square(legs).sum(axis=1), 1e-12)
        along = np.clip((x_mm * legs[:, 0] + y_mm * legs[:, 1]) / squared_lengths, 0, 1)
        squared_mm = np.square(x_mm - along * legs[:, 0]) + np.square(y_mm - along * legs[:, 1])
        return np.sqrt(squared_mm.min(axis=1))


def course_of(task: str) -> Course:
    """Read a task's course from its description."""
    if task not in TASKS:
        return Course()
    info = TASKS[task]
    regions = [shape for shape in info.drawing.shapes if shape["role"] == "region" and "radius" in shape]
    paths = [shape for shape in info.drawing.shapes if shape["role"] == "reference" and "points" in shape]
    return Course(
        control_hz=info.control_hz,
        limits=info.force_limits,
        needs_contact="lost_contact" in info.signals,
        milestones=info.milestone_count,
        names=info.drawing.milestones,
        regions_mm=np.array([(region["x"], region["y"]) for region in regions]).reshape(-1, 2),
        tolerance_mm=min((region["radius"] for region in regions), default=0.0),
        path_mm=np.array(paths[0]["points"], float) if paths else _no_points(),
        is_centred_on_part=info.drawing.origin == PARTS_CENTRE,
    )
