"""The tasks by name: the bundled ones, and those that installed packages add."""

import logging
from importlib.metadata import entry_points
from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ENVIRONMENT_STATE, STATE
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.fields import fold_name
from pacact_engine.spec.merging import merge
from pacact_engine.spec.task_info import NEEDS_OUR_ARM, OFFLINE, TaskInfo
from pacact_engine.tasks.metal_touch import geometry as touch_geometry
from pacact_engine.tasks.square import geometry as square_geometry

ENTRY_POINTS = "pacact.tasks"
_LONGER = {
    "pretrain": {"updates": 2500, "validations": 2},
    "teaching": {"steps": 140_000, "weak_factor": 1},
    "plus": {"budget_share": 0.4},
}
"""Contour is the easiest task, and the defaults are its own."""


def _metal_touch(name: str, summary: str, true_state_size: int, **more: Any) -> TaskInfo:
    return TaskInfo(
        title=name.title(),
        summary=summary,
        implementation=f"pacact_engine.tasks.metal_touch.{name}:{name.title()}",
        gym_id=f"PacAct/{name.title()}-v0",
        control_hz=10,
        horizon=600,
        drawing=touch_geometry.drawing(name),
        arm=Arm(),
        inputs={STATE: (6,), ENVIRONMENT_STATE: (true_state_size,)},
        action_size=3,
        state="six joint angles in radians, from the base",
        action="tip position (x, y, z) in metres",
        **more,
    )


BUNDLED = {
    "contour": _metal_touch(
        "contour", "Slide the probe along a circle on the disc, through four regions.", 15
    ),
    "diamond": _metal_touch(
        "diamond", "Touch four regions in turn, lifting the probe between them.", 16, settings=_LONGER
    ),
    "cross": _metal_touch(
        "cross",
        "Slide from the centre to each of the four regions and back.",
        19,
        settings=merge(_LONGER, {"act": {"tip_history": 6}, "posttrain": {"patience": 150}}),
        baselines=({"method": "act", "label": "act, no history", "overrides": {"act": {"tip_history": 0}}},),
    ),
    "square": TaskInfo(
        title="Square",
        summary="Pick up a square nut by its handle, and put it on a square peg.",
        implementation="pacact_engine.tasks.square.task:Square",
        gym_id="PacAct/Square-v0",
        control_hz=20,
        horizon=400,
        drawing=square_geometry.DRAWING,
        arm=square_geometry.ARM,
        inputs={STATE: (8,), ENVIRONMENT_STATE: (28,)},
        action_size=7,
        state="six joint angles in radians, from the base, and each finger's travel in metres",
        action="change of pose (x, y, z in metres; roll, pitch, yaw in radians), and grip (positive shuts)",
        increments=(*[True] * 6, False),
        unused=("scene.probe_radius_mm", "act.actions", "reward.off_path", "reward.lost_contact"),
        settings=merge(
            _LONGER,
            {
                "act": {"chunk_size": 16, "replan_steps": 4},
                "pretrain": {"early_share": 0.1},
                "teaching": {
                    "approach_share": 0,
                    "top_speed": 1.5,
                    "noise_xy_mm": 2.5,
                    "noise_z_mm": 1.5,
                    "teacher_width": 256,
                    "teacher_updates": 8000,
                },
                "diffusion": {"replan_steps": 4},
                "fact": {"replan_steps": 4},
                "pace": {"speeds": [1, 1.25, 1.5]},
                "posttrain": {"horizon": 400, "chunk_steps": 4, "sigma_z_mm": 0.8},
                "reward": {"progress": 0.008, "force": 0.002, "success": 1.0},
            },
        ),
        paper_settings={"posttrain": {"log_sigma": -3, "chunk_steps": 8}},
    ),
}

_OFFLINE = TaskInfo(
    title="No task",
    summary="Pretrain on an imported dataset, and validate on its held-out episodes.",
    implementation="",
    control_hz=0,
    horizon=0,
    inputs={},
    action_size=0,
    action="as the dataset stores them",
    state="as the dataset stores it",
    methods=("act", "diffusion"),
    unused=(*(name for name in NEEDS_OUR_ARM if name != "scene.force"), "validation", "evaluation"),
    settings={"pretrain": {"early_share": 0, "validations": 5}},
)


def _installed() -> dict[str, TaskInfo]:
    """One lab's broken package must not take the other tasks with it."""
    found: dict[str, TaskInfo] = {}
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name):
        try:
            name, info = fold_name(point.name), point.load()
            if not isinstance(info, TaskInfo):
                raise TypeError(f"{point.value} is not a TaskInfo")
            if name in (*BUNDLED, OFFLINE, *found):
                raise ValueError("another task has that name")
            found[name] = info
        except Exception as error:
            logging.getLogger(__name__).warning("The task %s is left out: %s", point.name, error)
    return found


class _Tasks(dict[str, TaskInfo]):
    def __missing__(self, name: str) -> TaskInfo:
        raise PacactError(f"The task {name} is not installed here. Install its package, and restart.")


TASKS = _Tasks(BUNDLED | _installed() | {OFFLINE: _OFFLINE})
