"""Light descriptors of the tasks, methods and stages. Their code is named by import string."""

from dataclasses import dataclass
from typing import Any

from pacact_engine.spec import touch_geometry


@dataclass(frozen=True)
class TaskInfo:
    title: str
    summary: str
    instruction: str
    version: int
    """Raised whenever results stop being comparable."""
    implementation: str
    gym_id: str
    control_hz: int
    horizon: int
    """Control steps of the `completion` protocol."""
    shapes: tuple[dict[str, Any], ...]
    """The top-down drawing, in mm from the part's centre."""


@dataclass(frozen=True)
class MethodInfo:
    title: str
    summary: str
    posttrains: bool


@dataclass(frozen=True)
class StageInfo:
    title: str
    implementation: str
    groups: tuple[str, ...]
    """The groups of settings that the stage reads."""
    sources: tuple[str, ...]
    """The code that shapes its output, beside its own file and `SHARED_SOURCES`."""
    unit: str
    uses_gpu: bool


TASKS = {
    "contour": TaskInfo(
        title="Contour",
        summary="Slide a probe along a 20 mm circle on a metal disc, through four regions, under 60 N.",
        instruction="Slide the probe along the contour through the four regions.",
        version=1,
        implementation="pacact_engine.tasks.contour:Contour",
        gym_id="PacAct/Contour-v0",
        control_hz=10,
        horizon=600,
        shapes=touch_geometry.CONTOUR_SHAPES,
    ),
}

METHODS = {
    "act": MethodInfo("ACT", "Imitates the demonstrations.", posttrains=False),
    "pac-act": MethodInfo("PAC-ACT", "Post-trains ACT with chunk-level PPO.", posttrains=True),
}

SHARED_SOURCES = ("spec/touch_geometry.py", "spec/catalog.py", "kinematics.py", "features.py", "sim", "tasks")
_POLICY_SOURCES = ("policies", "protocols.py", "analysis/episodes.py")
_TRAINING_SOURCES = (*_POLICY_SOURCES, "algorithms", "selection.py")

STAGES = {
    "collect": StageInfo(
        "Collect", "pacact_engine.stages.collect", ("scene", "demos"), ("data",), "episodes", uses_gpu=False
    ),
    "pretrain": StageInfo(
        "Pretrain",
        "pacact_engine.stages.pretrain",
        ("scene", "act", "pretrain", "validation"),
        (*_TRAINING_SOURCES, "data"),
        "updates",
        uses_gpu=True,
    ),
    "posttrain": StageInfo(
        "Post-train",
        "pacact_engine.stages.posttrain",
        ("scene", "posttrain", "reward", "validation"),
        _TRAINING_SOURCES,
        "steps",
        uses_gpu=True,
    ),
    "evaluate": StageInfo(
        "Evaluate",
        "pacact_engine.stages.evaluate",
        ("scene", "evaluation"),
        _POLICY_SOURCES,
        "episodes",
        uses_gpu=True,
    ),
}
