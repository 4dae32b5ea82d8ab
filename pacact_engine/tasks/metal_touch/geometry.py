"""Dimensions and force limits of the Metal Touch part, shared by the simulator and the drawings."""

import math

from pacact_engine.spec.drawing import Drawing, Shape
from pacact_engine.spec.task_info import ForceLimits

DISC_RADIUS_MM = 24.0
DISC_HEIGHT_MM = 6.0
RIM_RADIUS_MM = 30.0
RIM_HEIGHT_MM = 8.0
PATH_RADIUS_MM = 20.0
TOLERANCE_MM = 2.0
MIN_TRACED_SHARE = 0.9
"""The share of Contour's arc, or of Cross's legs, that must be traced in contact."""
CLEAR_MM = 1.0
"""On Diamond the tip must rise this far above the disc between two touches."""
REGIONS_MM = ((PATH_RADIUS_MM, 0.0), (0.0, PATH_RADIUS_MM), (-PATH_RADIUS_MM, 0.0), (0.0, -PATH_RADIUS_MM))
ARC_RAD = 1.5 * math.pi
"""The contour runs anticlockwise from the first region to the fourth."""

ACTION_LIMITS_M = (-0.09, -0.09, -0.01), (0.09, 0.09, 0.1)
FORCE_LIMITS = ForceLimits(contact_n=0.5, high_n=30.0, max_n=60.0)

_RIGHT, _UP, _LEFT, _DOWN = REGIONS_MM
_CENTRE = (0.0, 0.0)
_VIEW_MM = (-36.0, 36.0)
_ARC_ANGLES = [ARC_RAD * index / 187 for index in range(188)]

WAYPOINTS_MM = {
    "contour": REGIONS_MM,
    "diamond": REGIONS_MM,
    "cross": (_CENTRE, _LEFT, _CENTRE, _RIGHT, _CENTRE, _UP, _CENTRE, _DOWN),
}
"""What must be touched, in order."""
REFERENCE_MM = WAYPOINTS_MM | {
    "contour": tuple(
        (PATH_RADIUS_MM * math.cos(angle), PATH_RADIUS_MM * math.sin(angle)) for angle in _ARC_ANGLES
    )
}
"""The corners of each task's ideal path, in the plane."""


def drawing(task: str) -> Drawing:
    """The top-down drawing, with the regions in the order in which they count."""
    regions = [point for point in WAYPOINTS_MM[task] if point != _CENTRE]
    shapes: tuple[Shape, ...] = (
        {"role": "rim", "x": 0.0, "y": 0.0, "radius": RIM_RADIUS_MM},
        {"role": "disc", "x": 0.0, "y": 0.0, "radius": DISC_RADIUS_MM},
        {"role": "reference", "points": [(round(x, 2), round(y, 2)) for x, y in REFERENCE_MM[task]]},
        *({"role": "region", "x": x, "y": y, "radius": TOLERANCE_MM} for x, y in regions),
    )
    return Drawing(shapes, _VIEW_MM, _VIEW_MM)
