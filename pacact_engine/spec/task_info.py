"""The light description of a task, which is all that the form, the planner and the figures know of it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, IMAGE_PREFIX, STATE, Shapes
from pacact_engine.isolation.environment import PythonEnvironment
from pacact_engine.robots.chain import Chain
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.drawing import Drawing
from pacact_engine.spec.groups import Changes, Reasons, because
from pacact_engine.spec.settings import Scene

OFFLINE = "offline"
"""The stand-in for a task, for a dataset that fits none."""
CELL = "cell"
"""The task of a spec that names an imported cell."""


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
class Isolation:
    """How a task runs in a Python environment of its own."""

    environment: PythonEnvironment
    simulator: str
    """A subclass of `Simulator`, as `module:Class`. Only child processes in that environment import it."""
    timeout_s: float = 60.0
    """A reset, step or drawing of one episode that takes longer than this has hung."""
    joint_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()
    """The names of the state's and the action's components in a dataset."""


@dataclass(frozen=True, kw_only=True)
class TaskInfo:
    """A task's inputs, its actions, and what else it offers. A method that needs more is refused."""

    title: str
    summary: str
    version: int = 1
    """Raised whenever results stop being comparable."""
    usable_versions: tuple[int, ...] = ()
    """Earlier versions with the same cameras, joints and actions, whose datasets and checkpoints still serve.

    Their true state may differ, so nothing that rests on it does.
    """
    implementation: str
    """A subclass of `Task`, as `module:Class`. Only workers import it."""
    isolation: Isolation | None = None
    """Given by `isolated_task`, for a simulator that cannot be installed beside pacact."""
    control_hz: int
    horizon: int
    """Control steps of the `completion` protocol."""
    files: tuple[str | Path, ...] = ()
    """Files or folders outside its package that it reads. Their content is part of each job's id."""
    folder: Path | None = None
    """For a cell, while one of its jobs runs: where the files of its import lie."""

    inputs: Shapes
    """The observations' shapes. With `cameras`, the scene's settings choose among them."""
    cameras: tuple[str, ...] = ()
    """Cameras whose size the scene's settings give. A camera of a fixed size stands among the `inputs`."""
    state: str = "as the environment gives it"
    """What `observation.state` holds, in words, with units."""
    arm: Arm | Chain | None = None
    """The kinematics that give the tip's position from `observation.state`."""

    action_size: int
    action: str
    """What an action holds, in words, with units."""
    action_limits: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The lowest and the highest action, to which its `step` clips. A deployed checkpoint keeps to them too."""
    position_axes: tuple[int, int, int] | None = None
    """The coordinates of an action that are x, y and z in metres. Exploration can then be set in mm."""
    increments: tuple[bool, ...] = ()
    """For each coordinate, whether it adds to a commanded pose, so that playing it faster makes it larger."""

    signals: dict[str, str] = field(default_factory=dict)
    """The units of the signals that each `Step` carries, by name. Tests store them, and reward terms read them."""
    has_force: bool = True
    """Whether each `Step` carries `force_n` and `peak_force_n`."""
    force_limits: ForceLimits = field(default_factory=ForceLimits)
    has_true_state: bool = False
    """Whether the task gives `true_state`, which a teacher and a state critic need."""
    has_own_reward: bool = True
    """Whether each `Step` carries `reward_terms`. If so, the terms of the group `reward` start at 0."""
    has_view: bool = False
    """Whether `Task.render` gives a view of the scene, which replays and videos then show."""
    drawing: Drawing = field(default_factory=lambda: Drawing((), (-1000, 1000), (-1000, 1000), "the origin"))
    gym_id: str | None = None

    implements: tuple[str, ...] = ()
    """The settings of `scene`, `demos` and `randomise` that its own code reads, as `group.setting`."""
    unused: tuple[str, ...] = ()
    """Further groups or settings that mean nothing here. A spec that changes one is refused."""
    methods: tuple[str, ...] = ()
    """Those that may run. Empty: all whose needs it meets."""
    default_methods: tuple[str | dict[str, Any], ...] = ("act", "pac-act", "pac-act-plus")
    settings: Changes = field(default_factory=dict)
    """Where the task's defaults differ from the settings' own. A preset's changes come on top."""
    paper_settings: Changes = field(default_factory=dict)
    """Where the paper's values for this task differ from the `paper` preset's."""
    paper_methods: tuple[str | dict[str, Any], ...] = ()
    """The default methods under that preset, if they differ."""

    @property
    def commands_tip(self) -> bool:
        """Whether an action is the pose of the arm's tip, so that a policy can predict it from there."""
        return self.arm is not None and self.action_size == self.arm.pose_size and not self.increments

    @cached_property
    def signal_names(self) -> frozenset[str]:
        """The names that `Step.signal` takes."""
        forces = ("force_n", "peak_force_n") if self.has_force else ()
        return frozenset([*self.signals, *forces])

    @property
    def milestone_count(self) -> int:
        """The number of milestones, or of regions to touch, on the way to success."""
        return len(self.drawing.milestones) or sum(shape["role"] == "region" for shape in self.drawing.shapes)

    def can_use(self, version: int, observes_true_state: bool) -> bool:
        """Return whether a dataset or a checkpoint that was made on a version of this task serves on this one."""
        return version == self.version or (version in self.usable_versions and not observes_true_state)

    def not_implemented(self, group: str, *names: str) -> Reasons:
        """Return those of a group's settings that the task's code would have to read, and does not."""
        missing = [name for name in names if f"{group}.{name}" not in self.implements]
        return because("on this task, which does not implement it", *missing)

    @property
    def chooses_inputs(self) -> bool:
        """Whether `scene.observe` chooses between its cameras and `observation.environment_state`."""
        return "scene.observe" in self.implements and ENVIRONMENT_STATE in self.inputs

    def observed(self, scene: Scene) -> Shapes:
        """Return the shapes of what a policy is shown."""
        if not self.cameras and not self.chooses_inputs:
            return self.inputs
        if not self.cameras and scene.observe == "true-state":
            return {key: shape for key, shape in self.inputs.items() if len(shape) != 3}
        if not self.cameras:
            return {key: shape for key, shape in self.inputs.items() if key != ENVIRONMENT_STATE}
        shown = {STATE: self.inputs[STATE]}
        if scene.observe == "true-state":
            shown[ENVIRONMENT_STATE] = self.inputs[ENVIRONMENT_STATE]
        else:
            for camera in self.cameras:
                shown[IMAGE_PREFIX + camera] = (scene.image_size_px, scene.image_size_px, 3)
        if scene.force:
            shown[FORCE] = (6,)
        return shown


def gym_task(**facts: Any) -> TaskInfo:
    """Describe a subclass of `GymTask`. `facts` are `TaskInfo`'s fields."""
    # An environment cannot lift its tool clear after a success, as the force protocol would have it.
    settings = dict(facts.pop("settings", None) or {})
    settings["evaluation"] = {"protocols": ["completion"], **settings.get("evaluation", {})}
    usual: dict[str, Any] = {"has_force": False, "default_methods": ("act", "pac-act")}
    return TaskInfo(settings=settings, **usual | facts)
