"""The light descriptions of ALOHA's tasks."""

from pathlib import Path
from typing import Any

from pacact_engine.core.features import ENVIRONMENT_STATE, IMAGE_PREFIX, STATE
from pacact_engine.isolation.environment import PythonEnvironment
from pacact_engine.spec.drawing import Drawing, rectangle
from pacact_engine.spec.task_info import Isolation
from pacact_engine.tasks.isolated.describing import MUJOCO_VARIABLES, benchmark_task

ENVIRONMENT = PythonEnvironment(
    name="aloha",
    requirements=Path(__file__).with_name("requirements.txt"),
    python=">=3.11,<3.13",
    variables=MUJOCO_VARIABLES,
)

_JOINT_RANGES = {
    "waist": (-3.14158, 3.14158),
    "shoulder": (-1.85005, 1.25664),
    "elbow": (-1.76278, 1.6057),
    "forearm_roll": (-3.14158, 3.14158),
    "wrist_angle": (-1.8675, 2.23402),
    "wrist_rotate": (-3.14158, 3.14158),
    "gripper": (0.0, 1.0),
}
"""Those to which the actuators clip. The package declares actions from -1 to 1, but takes radians."""
_NAMES = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in _JOINT_RANGES)
_INPUTS = {STATE: (14,), f"{IMAGE_PREFIX}top": (480, 640, 3)}
_VIEW: dict[str, Any] = {"x_mm": (-320, 320), "y_mm": (-200, 200), "origin": "midway between the arms"}
_SHARED: dict[str, Any] = {
    "control_hz": 50,
    "horizon": 400,
    "state": "the left arm's six joint angles in radians and its gripper's opening from 0 to 1, then the right's",
    "action_size": 14,
    "action": "the left arm's six joint angles in radians and its gripper's opening from 0 to 1, then the right's",
    "action_limits": tuple(2 * limits for limits in zip(*_JOINT_RANGES.values(), strict=True)),
    "has_force": True,
    "settings": {
        "scene": {"image_size_px": 96},
        "demos": {"episodes": 50},
        "act": {"chunk_size": 48, "replan_steps": 16},
        "pretrain": {"updates": 6000, "early_share": 0.2, "validations": 2},
        "posttrain": {
            "horizon": 400,
            "patience": 200,
            "chunk_steps": 16,
            "environments": 32,
            "log_sigma": -3,
        },
        "reward": {"progress": 0.002, "touch": 0.25, "success": 2.0, "time": 0.002},
        "evaluation": {"episodes": 100},
    },
}


def _isolation(simulator: str) -> Isolation:
    return Isolation(
        environment=ENVIRONMENT,
        simulator=f"pacact_engine.tasks.aloha.simulator:{simulator}",
        joint_names=_NAMES,
        action_names=_NAMES,
    )


TRANSFER = benchmark_task(
    _isolation("Transfer"),
    title="ALOHA Transfer",
    summary="Pick up the cube with the right arm, and hand it to the left arm.",
    inputs=_INPUTS | {ENVIRONMENT_STATE: (7,)},
    drawing=Drawing(
        shapes=(rectangle("reference", (100, 0), (200, 200)),),
        moving=(rectangle("nut", (0, 0), (40, 40)),),
        milestones=("cube touched", "cube lifted", "left gripper at the cube", "cube handed over"),
        **_VIEW,
    ),
    **_SHARED,
)
INSERTION = benchmark_task(
    _isolation("Insertion"),
    title="ALOHA Insertion",
    summary="Pick up the peg and the socket, one in each arm, and put them together.",
    inputs=_INPUTS | {ENVIRONMENT_STATE: (14,)},
    drawing=Drawing(
        shapes=(rectangle("reference", (150, 0), (100, 200)), rectangle("reference", (-150, 0), (100, 200))),
        moving=(rectangle("rim", (0, 0), (120, 44)) | {"part": 2}, rectangle("nut", (0, 0), (120, 20))),
        milestones=("both touched", "both lifted", "peg at the socket", "peg inserted"),
        **_VIEW,
    ),
    **_SHARED,
)
