"""The light description of a task, which is all that the form, the planner and the figures know of it."""

from dataclasses import dataclass, field
from typing import Any

from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, IMAGE_PREFIX, STATE, Shapes
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.drawing import Drawing
from pacact_engine.spec.merging import merge
from pacact_engine.spec.settings import Disturbances, Scene

OFFLINE = "offline"
"""The stand-in for a task, for a dataset that fits none."""

NEEDS_OUR_ARM = (
    *(
        "scene.observe",
        "scene.force",
        "scene.renderer",
        "scene.probe_radius_mm",
        "act.actions",
        "act.tip_history",
    ),
    *("demos.noise_xy_mm", "demos.noise_z_mm", "demos.noise_approach_mm"),
    *("posttrain.sigma_xy_mm", "posttrain.sigma_z_mm", "reward"),
    *(f"randomise.{name}" for name in Disturbances.model_fields),
)


@dataclass(frozen=True)
class ForceLimits:
    """The forces, in N, by which a task's episodes are judged."""

    contact_n: float = 0.5
    """From this force on, the tool is in contact."""
    high_n: float = 30.0
    """Results count the readings above this, as a warning."""
    max_n: float = 60.0
    """An episode is force-safe if no peak passes this."""


@dataclass(frozen=True, kw_only=True)
class TaskInfo:
    title: str
    summary: str
    version: int = 1
    """Raised whenever results stop being comparable."""
    implementation: str
    """A subclass of `Task`, as `module:Class`. Only workers import it."""
    control_hz: int
    horizon: int
    """Control steps of the `completion` protocol."""
    inputs: Shapes
    """Of the observations. With an `arm`, the scene's settings choose among them and add the cameras."""
    action_size: int
    action: str
    """In words, with units."""
    state: str = "as the environment gives it"
    drawing: Drawing = Drawing((), (-1000, 1000), (-1000, 1000), "the origin")  # noqa: RUF009 (frozen)
    has_force: bool = True
    force_limits: ForceLimits = field(default_factory=ForceLimits)
    gym_id: str | None = None
    arm: Arm | None = None
    increments: tuple[bool, ...] = ()
    """For each part of an action, whether it adds to a commanded pose. Empty if none does."""
    methods: tuple[str, ...] = ()
    """Those that can run. Empty: all."""
    unused: tuple[str, ...] = ()
    """Settings that mean nothing here. A spec that changes one is refused."""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Where the task's defaults differ from Contour's. A preset's own changes come on top."""
    paper_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Where the paper's values for this task differ from the `paper` preset's."""
    baselines: tuple[dict[str, Any], ...] = ()
    """Methods that join the default ones."""

    def observed(self, scene: Scene) -> Shapes:
        """What a policy is shown."""
        if not self.arm:
            return self.inputs
        image = scene.image_size_px, scene.image_size_px, 3
        shown: Shapes = {IMAGE_PREFIX + camera: image for camera in ("front", "wrist")}
        if scene.observe == "true-state":
            shown = {ENVIRONMENT_STATE: self.inputs[ENVIRONMENT_STATE]}
        return {STATE: self.inputs[STATE], **shown, **({FORCE: (6,)} if scene.force else {})}


def gym_task(
    *, horizon: int, has_force: bool = False, settings: dict[str, dict[str, Any]] | None = None, **facts: Any
) -> TaskInfo:
    """Describe a subclass of `GymTask`. `facts` are `TaskInfo`'s fields."""
    usual = {
        "posttrain": {"horizon": horizon, "patience": horizon, "log_sigma": -2},
        "evaluation": {"protocols": ["completion"]},
    }
    return TaskInfo(
        horizon=horizon,
        has_force=has_force,
        methods=("act", "pac-act", "step-ppo", "diffusion", "fact", "remote"),
        unused=(*NEEDS_OUR_ARM, "evaluation.conditions"),
        settings=merge(usual, settings or {}),
        **facts,
    )
