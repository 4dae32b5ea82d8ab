"""Light descriptors of the tasks, methods and stages. Their code is named by import string."""

from dataclasses import dataclass, field
from typing import Any

from pacact_engine.spec import touch_geometry


@dataclass(frozen=True)
class TaskInfo:
    title: str
    summary: str
    version: int
    """Raised whenever results stop being comparable."""
    implementation: str
    gym_id: str
    control_hz: int
    horizon: int
    """Control steps of the `completion` protocol."""
    shapes: tuple[dict[str, Any], ...]
    """The top-down drawing, in mm from the part's centre."""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Where the task's defaults differ from Contour's. A preset's own changes come on top."""
    baselines: tuple[dict[str, Any], ...] = ()
    """Methods that join the default ones."""


@dataclass(frozen=True)
class MethodInfo:
    title: str
    summary: str
    stage: str | None = None
    """The stage that improves on the pretrained policy."""
    groups: tuple[str, ...] = ()
    """Settings that this stage reads for this method alone."""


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


def _metal_touch(name: str, summary: str, **more: Any) -> TaskInfo:
    return TaskInfo(
        title=name.title(),
        summary=summary,
        version=1,
        implementation=f"pacact_engine.tasks.{name}:{name.title()}",
        gym_id=f"PacAct/{name.title()}-v0",
        control_hz=10,
        horizon=600,
        shapes=touch_geometry.shapes(name),
        **more,
    )


TASKS = {
    "contour": _metal_touch("contour", "Slide the probe along a circle on the disc, through four regions."),
    "diamond": _metal_touch("diamond", "Touch four regions in turn, lifting the probe between them."),
    "cross": _metal_touch(
        "cross",
        "Slide from the centre to each of the four regions and back.",
        settings={"act": {"tip_history": 6}, "posttrain": {"patience": 150}},
        baselines=({"method": "act", "label": "act, no history", "overrides": {"act": {"tip_history": 0}}},),
    ),
}

METHODS = {
    "act": MethodInfo("ACT", "Imitates the demonstrations."),
    "pac-act": MethodInfo("PAC-ACT", "Post-trains ACT with chunk-level PPO, as in the paper.", "posttrain"),
    "pac-act-plus": MethodInfo(
        "PAC-ACT+", "PAC-ACT with a state critic and a learned pace.", "posttrain", ("pace", "plus")
    ),
    "act-fast": MethodInfo("Fast ACT", "A baseline: ACT at its best fixed speed-up.", "speedup"),
    "step-ppo": MethodInfo("Step-wise PPO", "A baseline: one action for each decision. Slow.", "posttrain"),
}
DEFAULT_METHODS = ("act", "pac-act", "pac-act-plus")

SHARED_SOURCES = (
    "spec/touch_geometry.py",
    "spec/catalog.py",
    "kinematics.py",
    "features.py",
    "history.py",
    "sim",
    "tasks",
)
_POLICY_SOURCES = ("policies", "protocols.py", "analysis/episodes.py")
_TRAINING_SOURCES = (*_POLICY_SOURCES, "algorithms", "selection.py")

STAGES = {
    "collect": StageInfo(
        "Collect",
        "pacact_engine.stages.collect",
        ("scene", "demos", "randomise"),
        ("data",),
        "episodes",
        uses_gpu=False,
    ),
    "pretrain": StageInfo(
        "Pretrain",
        "pacact_engine.stages.pretrain",
        ("scene", "act", "pretrain", "validation"),
        (*_TRAINING_SOURCES, "data", "new_policy.py"),
        "updates",
        uses_gpu=True,
    ),
    "posttrain": StageInfo(
        "Post-train",
        "pacact_engine.stages.posttrain",
        ("scene", "posttrain", "reward", "randomise", "validation"),
        _TRAINING_SOURCES,
        "steps",
        uses_gpu=True,
    ),
    "speedup": StageInfo(
        "Speed up",
        "pacact_engine.stages.speedup",
        ("scene", "pace", "validation"),
        (*_POLICY_SOURCES, "selection.py"),
        "searches",
        uses_gpu=True,
    ),
    "evaluate": StageInfo(
        "Evaluate",
        "pacact_engine.stages.evaluate",
        ("scene", "evaluation"),
        (*_POLICY_SOURCES, "latency.py"),
        "episodes",
        uses_gpu=True,
    ),
}
