"""Dimensions of Square Assembly, which are robosuite's, shared by the simulator and the drawings.

Positions are in mm from the middle of the table's top. The nut's x axis points along its handle.
"""

from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.drawing import Drawing, rectangle

NUT_WIDTH_MM = 87.5
NUT_THICKNESS_MM = 20.0
HOLE_MM = 45.5
HANDLE_MM = (50.5, 31.75)
HANDLE_CENTRE_MM = 54.0
PEG_WIDTH_MM = 32.0
PEG_HEIGHT_MM = 130.0
PEG_MM = (230.0, 100.0)
_LARGEST_ACTION = (0.05, 0.05, 0.05, 0.5, 0.5, 0.5, 1.0)
ACTION_LIMITS = tuple(-value for value in _LARGEST_ACTION), _LARGEST_ACTION
NUT_X_MM = (-115.0, -110.0)
NUT_Y_MM = (110.0, 225.0)

ARM = Arm(shoulder_x_m=0.03, shoulder_y_m=-0.2, shoulder_z_m=0.25)
"""Mounted at the side of the table, from where it reaches both the nut and the peg."""

_ZONE_CENTRE = (sum(NUT_X_MM) / 2, sum(NUT_Y_MM) / 2)
_ZONE_SIZE = (NUT_X_MM[1] - NUT_X_MM[0], NUT_Y_MM[1] - NUT_Y_MM[0])

DRAWING = Drawing(
    shapes=(
        rectangle("reference", _ZONE_CENTRE, _ZONE_SIZE),
        rectangle("rim", PEG_MM, (PEG_WIDTH_MM, PEG_WIDTH_MM)),
    ),
    x_mm=(-210.0, 330.0),
    y_mm=(-30.0, 330.0),
    origin="the table's centre",
    moving=(
        rectangle("nut", (HANDLE_CENTRE_MM, 0), HANDLE_MM),
        rectangle("nut", (0, 0), (NUT_WIDTH_MM, NUT_WIDTH_MM)),
        rectangle("disc", (0, 0), (HOLE_MM, HOLE_MM)),
    ),
    milestones=("at the handle", "nut lifted", "over the peg", "nut on the peg"),
)
