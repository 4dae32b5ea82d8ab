"""The bundled reward terms. Each function gives its term before the weight, so a penalty is negative."""

from typing import Any

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.spec.descriptors import RewardInfo
from pacact_engine.spec.fields import Number, Settings, weight
from pacact_engine.tasks.base import Step


class ForceThreshold(Settings):
    force_threshold_n: Number = weight(30.0, "Force threshold", "Where the force penalty starts.", "N")


def progress(step: Step, settings: Any) -> Array:
    return step.signal("progress_mm")


def touch(step: Step, settings: Any) -> Array:
    return step.signal("new_milestones")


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


def jerk(step: Step, settings: Any) -> Array:
    return -step.signal("jerk_mm")


PROGRESS = RewardInfo(
    title="Progress",
    summary="Along the path, up to the next untouched region.",
    unit="per mm",
    weight=0.1,
    signals=("progress_mm",),
    term=f"{__name__}:progress",
)
TOUCH = RewardInfo(
    title="Touch",
    summary="For each region or milestone reached in order.",
    unit="per milestone",
    weight=0.1,
    signals=("new_milestones",),
    term=f"{__name__}:touch",
)
SUCCESS = RewardInfo(
    title="Success", summary="Once, when the task is done.", weight=0.2, term=f"{__name__}:success"
)
TIME = RewardInfo(
    title="Time",
    summary="Cancels progress at the demonstrator's speed.",
    unit="per step",
    weight=0.05,
    term=f"{__name__}:time",
)
OFF_PATH = RewardInfo(
    title="Off the path",
    summary="Distance from it, after the first touch.",
    unit="per mm",
    weight=0.02,
    signals=("off_path_mm",),
    term=f"{__name__}:off_path",
)
LOST_CONTACT = RewardInfo(
    title="Lost contact",
    summary="Out of contact, after the first touch.",
    unit="per step",
    weight=0.02,
    signals=("lost_contact",),
    term=f"{__name__}:lost_contact",
)
FORCE = RewardInfo(
    title="Force",
    summary="The step's peak force above the threshold.",
    unit="per N",
    weight=0.01,
    signals=("peak_force_n",),
    settings=ForceThreshold,
    term=f"{__name__}:force",
)
JERK = RewardInfo(
    title="Jerk",
    summary="Change in the commanded step.",
    unit="per mm",
    weight=0.002,
    signals=("jerk_mm",),
    term=f"{__name__}:jerk",
)
