"""A cell: a user's own arm traces a path on their own part. `spec.cell_facts` fills in what each one decides."""

from pacact_engine.core.features import ENVIRONMENT_STATE, STATE
from pacact_engine.robots.chain import Chain
from pacact_engine.spec.drawing import Drawing, Shape, rectangle
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.arm_facts import ARM_SETTINGS, ARM_SIGNALS, ON_OUR_ARM

REGIONS = 4
"""They lie evenly along the path, from its start to its end."""
TOLERANCE_MM = 2.0

_ANY_ARM = Chain((), (), (), (0, 0, 0), (0, 0, 1), (1, 0, 0))
_CORNERS = ((-20, -12), (-7, 12), (7, -12), (20, 12))
_ANY_PART: tuple[Shape, ...] = (
    rectangle("disc", (0, 0), (60, 44)),
    {"role": "reference", "points": list(_CORNERS)},
    *({"role": "region", "x": x, "y": y, "radius": TOLERANCE_MM} for x, y in _CORNERS),
)

CELL = TaskInfo(
    title="Cell",
    summary="Your own arm traces a path on your own part. Import the cell first.",
    implementation=f"{__name__}.task:CellTask",
    control_hz=10,
    horizon=600,
    drawing=Drawing(_ANY_PART, (-36, 36), (-36, 36)),
    arm=_ANY_ARM,
    inputs={STATE: (6,), ENVIRONMENT_STATE: (18 + REGIONS,)},
    action_size=Chain.pose_size,
    state="the joint angles in radians, from the base",
    action=(
        "tip position (x, y, z) in metres from the robot's base, "
        "then the x and y of the unit vector from the tip up the tool"
    ),
    signals=ARM_SIGNALS
    | {
        "off_path_mm": "mm",
        "lost_contact": "share of the step",
        "newly_traced": "share of the path",
        "tilt_deg": "deg",
    },
    implements=ARM_SETTINGS,
    **ON_OUR_ARM,
)
