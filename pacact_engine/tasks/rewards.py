"""The bundled reward terms. Each function gives its term before the weight, so a penalty is negative."""

from typing import Any

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.spec.descriptors import RewardInfo
from pacact_engine.spec.fields import Number, Settings, weight
from pacact_engine.tasks.base import Step


class ForceThreshold(Settings):
    force_threshold_n: Number = weight(30.0, "Force threshold", "Force above this is penalised.", "N")


def progress(step: Step, settings: Any) -> Array:
    return step.signal("progress_mm")


def touch(step: Step, settings: Any) -> Array:
    return step.signal("new_milestones")


def traced(step: Step, settings: Any) -> Array:
    return step.signal("newly_traced")


def success(step: Step, settings: Any) -> Array:
    return step.success


def time(step: Step, settings: Any) -> Array:
    return np.full(len(step.success), -1.0)


def off_path(step: Step, settings: Any) -> Array:
    return -step.signal("off_path_mm")


def lost_contact(step: Step, settings: Any) -> Array:
    return -step.signal("lost_contact")


def force(step: Step, settings: ForceThreshold) -> Array:
    return -np.maximum(step.signal("peak_force_n") - settings.force_threshold_n, 0)


def tilt(step: Step, settings: Any) -> Array:
    return -step.signal("tilt_deg")


def jerk(step: Step, settings: Any) -> Array:
    return -step.signal("jerk_mm")


PROGRESS = RewardInfo(
    title="Progress",
    summary="Rewards moving along the path, as far as the next milestone.",
    unit="per mm",
    weight=0.1,
    signals=("progress_mm",),
    term=f"{__name__}:progress",
)
TOUCH = RewardInfo(
    title="Touch",
    summary="Rewards each milestone that is reached in order.",
    unit="per milestone",
    weight=1.0,
    signals=("new_milestones",),
    term=f"{__name__}:touch",
)
TRACED = RewardInfo(
    title="Traced",
    summary="Rewards each new piece of the path that is traced in contact, and counts towards success.",
    unit="per whole path",
    weight=5.0,
    signals=("newly_traced",),
    term=f"{__name__}:traced",
)
SUCCESS = RewardInfo(
    title="Success", summary="Rewards finishing the task, once.", weight=2.0, term=f"{__name__}:success"
)
TIME = RewardInfo(
    title="Time",
    summary="Penalises every step.",
    unit="per step",
    weight=0.05,
    term=f"{__name__}:time",
)
OFF_PATH = RewardInfo(
    title="Off the path",
    summary="Penalises the distance from the reference path, after the first touch.",
    unit="per mm",
    weight=0.03,
    signals=("off_path_mm",),
    term=f"{__name__}:off_path",
)
LOST_CONTACT = RewardInfo(
    title="Lost contact",
    summary="Penalises each step out of contact, after the first touch.",
    unit="per step",
    weight=0.15,
    signals=("lost_contact",),
    term=f"{__name__}:lost_contact",
)
FORCE = RewardInfo(
    title="Force",
    summary="Penalises the part of each step's peak force that is above the force threshold.",
    unit="per N",
    weight=0.02,
    signals=("peak_force_n",),
    settings=ForceThreshold,
    term=f"{__name__}:force",
)
TILT = RewardInfo(
    title="Tilt",
    summary="Penalises the angle between the tool and the surface's normal, from the first contact on.",
    unit="per degree",
    weight=0.004,
    signals=("tilt_deg",),
    term=f"{__name__}:tilt",
)
JERK = RewardInfo(
    title="Jerk",
    summary="Penalises the change in the commanded motion from one step to the next.",
    unit="per mm",
    weight=0.002,
    signals=("jerk_mm",),
    term=f"{__name__}:jerk",
)
