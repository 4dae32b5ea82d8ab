"""The Metal Touch tasks: a probe touches or traces a metal disc in a rubber rim."""

from typing import Any

from pacact_engine.core.features import ENVIRONMENT_STATE, STATE
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.groups import Changes
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.arm_facts import ARM_SETTINGS, ARM_SIGNALS, LONGER_TRAINING, ON_OUR_ARM
from pacact_engine.tasks.metal_touch.geometry import ACTION_LIMITS_M, FORCE_LIMITS, WAYPOINTS_MM, drawing

_SIGNALS = ARM_SIGNALS | {"off_path_mm": "mm", "lost_contact": "share of the step"}
_TRACING_SIGNALS = _SIGNALS | {"newly_traced": "share of the path"}

_RANDOMISED: Changes = {"randomise": {"position_range_mm": 30, "part_height_mm": 1}}


def _metal_touch(name: str, summary: str, settings: Changes, **more: Any) -> TaskInfo:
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
        settings=_RANDOMISED | settings,
        **ON_OUR_ARM,
        **more,
    )


CONTOUR = _metal_touch(
    "contour",
    "Slide the probe along a circle on the disc, through four regions.",
    signals=_TRACING_SIGNALS,
    settings={},
)
DIAMOND = _metal_touch(
    "diamond",
    "Touch four regions in turn, lifting the probe between them.",
    signals=_SIGNALS,
    # Between its regions the path is free, and a chunk may hold a whole dip and rise.
    settings=LONGER_TRAINING
    | {
        "reward": {"off_path": 0.01},
        "plus": {"noise_ramps": 3, "start_speed": 1.75},
        "posttrain": {"sigma_z_mm": 0.25},
    },
)
CROSS = _metal_touch(
    "cross",
    "Slide from the centre to each of the four regions and back.",
    signals=_TRACING_SIGNALS,
    settings=LONGER_TRAINING
    | {
        "act": {"tip_history": 6},
        "posttrain": {"patience": 150},
        "plus": {"noise_ramps": 3, "start_speed": 1.5},
    },
    paper_settings={"act": {"tip_history": 0}},
    paper_methods=("act", "pac-act", "pac-act-plus"),
    default_methods=(
        "act",
        "pac-act",
        "pac-act-plus",
        {"method": "act", "label": "act, no history", "overrides": {"act": {"tip_history": 0}}},
    ),
)
