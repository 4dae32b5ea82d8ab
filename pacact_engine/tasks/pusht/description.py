"""The light description of PushT."""

from pathlib import Path

from pacact_engine.core.features import ENVIRONMENT_STATE, IMAGE, STATE
from pacact_engine.isolation.environment import PythonEnvironment
from pacact_engine.spec.drawing import Drawing, rectangle
from pacact_engine.spec.task_info import Isolation
from pacact_engine.tasks.isolated.describing import benchmark_task
from pacact_engine.tasks.pusht.geometry import FIELD_PX, GOAL, OUTLINE_PX, to_field

ENVIRONMENT = PythonEnvironment(
    name="pusht",
    requirements=Path(__file__).with_name("requirements.txt"),
    python=">=3.11,<3.14",
    variables={"PYGAME_HIDE_SUPPORT_PROMPT": "1"},
)

_DRAWING = Drawing(
    shapes=(
        rectangle("reference", (FIELD_PX / 2, FIELD_PX / 2), (501, 501)),
        {
            "role": "reference",
            "points": [
                (x, FIELD_PX - y) for x, y in to_field(OUTLINE_PX[[*range(8), 0]], GOAL).round(2).tolist()
            ],
        },
    ),
    x_mm=(0, FIELD_PX),
    y_mm=(0, FIELD_PX),
    origin="the field's corner",
    moving=({"role": "nut", "points": [(x, -y) for x, y in OUTLINE_PX.tolist()]},),
    milestones=("T touched", "goal half covered", "goal 80% covered", "goal 95% covered"),
)

PUSHT = benchmark_task(
    Isolation(
        environment=ENVIRONMENT,
        simulator="pacact_engine.tasks.pusht.simulator:PushT",
        joint_names=("motor_0", "motor_1"),
        action_names=("motor_0", "motor_1"),
    ),
    title="PushT",
    summary="Push the T-shaped block onto the T-shaped target.",
    control_hz=10,
    horizon=300,
    inputs={STATE: (2,), ENVIRONMENT_STATE: (16,), IMAGE: (96, 96, 3)},
    state="the pusher's x and y, in pixels of a field of 512",
    action_size=2,
    action="the x and y that the pusher is drawn to, in pixels of a field of 512",
    action_limits=((0, 0), (FIELD_PX, FIELD_PX)),
    drawing=_DRAWING,
    settings={
        "scene": {"image_size_px": 96},
        "act": {"chunk_size": 16, "replan_steps": 4},
        "diffusion": {"replan_steps": 4},
        "fact": {"replan_steps": 4},
        "pretrain": {"updates": 8000, "early_share": 0, "validations": 2},
        "posttrain": {"horizon": 300, "patience": 300, "chunk_steps": 4, "log_sigma": -2.5},
        "reward": {"progress": 0.01, "touch": 0.25, "success": 2.0, "time": 0.005},
        "evaluation": {"episodes": 100},
    },
)
