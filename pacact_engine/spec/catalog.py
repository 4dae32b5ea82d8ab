"""Light descriptors of the tasks, methods and stages. Their code is named by import string."""

from dataclasses import dataclass, field
from typing import Any

from pacact_engine.kinematics import Arm
from pacact_engine.spec import square_geometry, touch_geometry
from pacact_engine.spec.drawing import Drawing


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
    drawing: Drawing
    arm: Arm
    action: str
    """In words, with units."""
    increments: tuple[bool, ...] = ()
    """For each part of an action, whether it adds to a commanded pose. Empty if actions are tip positions."""
    unused: tuple[str, ...] = ()
    """Settings that mean nothing here. A spec that changes one is refused."""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Where the task's defaults differ from Contour's. A preset's own changes come on top."""
    paper_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Where the paper's values for this task differ from the `paper` preset's."""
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
    taught: bool = False
    """Whether the pretrained policy passes through the `teach` stage first."""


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
    trains: bool = False
    """Whether its output is a checkpoint."""


def _metal_touch(name: str, summary: str, **more: Any) -> TaskInfo:
    return TaskInfo(
        title=name.title(),
        summary=summary,
        version=1,
        implementation=f"pacact_engine.tasks.{name}:{name.title()}",
        gym_id=f"PacAct/{name.title()}-v0",
        control_hz=10,
        horizon=600,
        drawing=touch_geometry.drawing(name),
        arm=Arm(),
        action="tip position (x, y, z) in metres",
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
    "square": TaskInfo(
        title="Square",
        summary="Pick up a square nut by its handle, and put it on a square peg.",
        version=1,
        implementation="pacact_engine.tasks.square:Square",
        gym_id="PacAct/Square-v0",
        control_hz=20,
        horizon=400,
        drawing=square_geometry.DRAWING,
        arm=square_geometry.ARM,
        action="change of pose (x, y, z in metres; roll, pitch, yaw in radians), and grip (positive shuts)",
        increments=(*[True] * 6, False),
        unused=("scene.probe_radius_mm", "act.actions", "reward.off_path", "reward.lost_contact"),
        settings={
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
            "pace": {"speeds": [1, 1.25, 1.5]},
            "posttrain": {"horizon": 400, "chunk_steps": 4, "sigma_z_mm": 0.8},
            "reward": {"progress": 0.008, "force": 0.002, "success": 1.0},
        },
        paper_settings={"posttrain": {"log_sigma": -3, "chunk_steps": 8}},
    ),
}

METHODS = {
    "act": MethodInfo("ACT", "Imitates the demonstrations."),
    "pac-act": MethodInfo("PAC-ACT", "Post-trains ACT with chunk-level PPO, as in the paper.", "posttrain"),
    "pac-act-plus": MethodInfo(
        "PAC-ACT+",
        "Our best recipe: a teacher, a faster pace, then PPO.",
        "posttrain",
        ("pace", "plus"),
        taught=True,
    ),
    "act-fast": MethodInfo("Fast ACT", "A baseline: ACT at its best fixed speed-up.", "speedup"),
    "step-ppo": MethodInfo("Step-wise PPO", "A baseline: one action for each decision. Slow.", "posttrain"),
}
DEFAULT_METHODS = ("act", "pac-act", "pac-act-plus")

SHARED_SOURCES = (
    "spec/touch_geometry.py",
    "spec/square_geometry.py",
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
        trains=True,
    ),
    "teach": StageInfo(
        "Teach",
        "pacact_engine.stages.teach",
        ("scene", "teaching", "randomise", "validation"),
        (*_TRAINING_SOURCES, "data"),
        "steps",
        uses_gpu=True,
        trains=True,
    ),
    "posttrain": StageInfo(
        "Post-train",
        "pacact_engine.stages.posttrain",
        ("scene", "posttrain", "reward", "randomise", "validation"),
        (*_TRAINING_SOURCES, "data"),
        "steps",
        uses_gpu=True,
        trains=True,
    ),
    "speedup": StageInfo(
        "Speed up",
        "pacact_engine.stages.speedup",
        ("scene", "pace", "validation"),
        (*_POLICY_SOURCES, "selection.py"),
        "searches",
        uses_gpu=True,
        trains=True,
    ),
    "evaluate": StageInfo(
        "Evaluate",
        "pacact_engine.stages.evaluate",
        ("scene", "evaluation"),
        (*_POLICY_SOURCES, "latency.py"),
        "episodes",
        uses_gpu=True,
    ),
    "film": StageInfo(
        "Film", "pacact_engine.stages.film", ("scene", "evaluation"), ("data", "analysis"), "", uses_gpu=False
    ),
}
