"""Dimensions and force limits of the Metal Touch part, shared by the simulator and the drawings."""

import math
from typing import Any

DISC_RADIUS_MM = 24.0
DISC_HEIGHT_MM = 6.0
RIM_RADIUS_MM = 30.0
RIM_HEIGHT_MM = 8.0
PATH_RADIUS_MM = 20.0
TOLERANCE_MM = 2.0
REGIONS_MM = ((PATH_RADIUS_MM, 0.0), (0.0, PATH_RADIUS_MM), (-PATH_RADIUS_MM, 0.0), (0.0, -PATH_RADIUS_MM))
ARC_RAD = 1.5 * math.pi
"""The contour runs anticlockwise from the first region to the fourth."""

MIN_FORCE_N = 0.5
HIGH_FORCE_N = 30.0
MAX_FORCE_N = 60.0

CONTOUR_SHAPES: tuple[dict[str, Any], ...] = (
    {"role": "rim", "x": 0.0, "y": 0.0, "radius": RIM_RADIUS_MM},
    {"role": "disc", "x": 0.0, "y": 0.0, "radius": DISC_RADIUS_MM},
    {"role": "reference", "x": 0.0, "y": 0.0, "radius": PATH_RADIUS_MM, "sweep": ARC_RAD},
    *({"role": "region", "x": x, "y": y, "radius": TOLERANCE_MM} for x, y in REGIONS_MM),
)
