"""The Metal Touch tasks: a probe touches or traces a metal disc in a rubber rim."""

from typing import Any

from pacact_engine.core.features import ENVIRONMENT_STATE, STATE
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.arm_facts import ARM_SETTINGS, ARM_SIGNALS, LONGER_TRAINING, ON_OUR_ARM
from pacact_engine.tasks.metal_touch.geometry import ACTION_LIMITS_M, FORCE_LIMITS, WAYPOINTS_MM, drawing

_SIGNALS = ARM_SIGNALS | {"off_path_mm": "mm", "lost_contact": "share of the step"}
_TRACING_SIGNALS = _SIGNALS | {"newly_traced": "share of the path"}


def _metal_touch(name: str, summary: str, **more: Any) -> TaskInfo:
    true_state_size = 13 + len(WAYPOINTS_MM[name])
    return TaskInfo(
        title=name.title(),
        summary=summary,
        version=2,
        usable_versions=(1,),
        implementation=f"{__name__}.{name}:{name.title()}",
        gym_id=f"PacAct/{name.title()}-v0",
        control_hz=10,
        horizon=600,
        drawing=drawing(name),
        arm=Arm(),
        inputs={STATE: (6,), ENVIRONMENT_STATE: (true_state_size,)},
        action_size=3,
        state="six joint angles in radians, from the base",
        action="tip position (x, y, z) in metres",
        action_limits=ACTION_LIMITS_M,
        force_limits=FORCE_LIMITS,
        implements=(*ARM_SETTINGS, "scene.probe_radius_mm"),
        **ON_OUR_ARM,
        **more,
    )


CONTOUR = _metal_touch(
    "contour", "Slide the probe along a circle on the disc, through four regions.", signals=_TRACING_SIGNALS
)
DIAMOND = _metal_touch(
    "diamond",
    "Touch four regions in turn, lifting the probe between them.",
    signals=_SIGNALS,
    settings=LONGER_TRAINING,
)
CROSS = _metal_touch(
    "cross",
    "Slide from the centre to each of the four regions and back.",
    signals=_TRACING_SIGNALS,
    settings=LONGER_TRAINING | {"act": {"tip_history": 6}, "posttrain": {"patience": 150}},
    paper_settings={"act": {"tip_history": 0}},
    paper_methods=("act", "pac-act", "pac-act-plus"),
    default_methods=(
        "act",
        "pac-act",
        "pac-act-plus",
        {"method": "act", "label": "act, no history", "overrides": {"act": {"tip_history": 0}}},
    ),
)
