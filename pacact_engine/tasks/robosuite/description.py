"""The light description of robosuite's Square."""

from dataclasses import replace
from pathlib import Path

from pacact_engine.core.features import ENVIRONMENT_STATE, IMAGE_PREFIX, STATE
from pacact_engine.isolation.environment import PythonEnvironment
from pacact_engine.spec.task_info import Isolation
from pacact_engine.tasks.isolated.describing import MUJOCO_VARIABLES, benchmark_task
from pacact_engine.tasks.square.geometry import DRAWING

ENVIRONMENT = PythonEnvironment(
    name="robosuite",
    requirements=Path(__file__).with_name("requirements.txt"),
    python=">=3.11,<3.13",
    variables=MUJOCO_VARIABLES,
)

SQUARE = benchmark_task(
    Isolation(
        environment=ENVIRONMENT,
        simulator="pacact_engine.tasks.robosuite.simulator:Square",
        # Numba compiles robosuite's controller during the first step after an installation.
        timeout_s=180,
        joint_names=("x", "y", "z", "qx", "qy", "qz", "qw", "finger_0", "finger_1"),
        action_names=("dx", "dy", "dz", "rx", "ry", "rz", "grip"),
    ),
    title="robosuite Square",
    summary="Pick up the square nut with a Panda arm, and put it on the square peg.",
    control_hz=20,
    horizon=400,
    inputs={
        STATE: (9,),
        ENVIRONMENT_STATE: (7,),
        f"{IMAGE_PREFIX}front": (84, 84, 3),
        f"{IMAGE_PREFIX}wrist": (84, 84, 3),
    },
    state="the gripper's position in metres, its quaternion (x, y, z, w), and each finger's travel in metres",
    action_size=7,
    action="change of position (1 is 0.05 m) and of orientation (a rotation vector; 1 is 0.5 rad), and grip "
    "(positive shuts)",
    action_limits=((-1,) * 7, (1,) * 7),
    increments=(True, True, True, True, True, True, False),
    has_force=True,
    drawing=replace(
        DRAWING, milestones=("at the handle", "nut lifted", "over the peg", "nut on the peg", "nut let go")
    ),
    settings={
        "scene": {"image_size_px": 84},
        "act": {"chunk_size": 16, "replan_steps": 8},
        "pretrain": {"updates": 8000, "early_share": 0.1, "validations": 2},
        "posttrain": {"horizon": 400, "patience": 120, "environments": 32},
        "reward": {"progress": 0.002, "touch": 0.2, "success": 2.0, "time": 0.005},
        "evaluation": {"episodes": 100},
    },
)
