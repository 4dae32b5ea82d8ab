"""Settings of the scene, its demonstrations and its disturbances."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import MAX_SEED, AnyCase, Count, Number, setting
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because

if TYPE_CHECKING:
    from pacact_engine.spec.task_info import TaskInfo

IMAGE_DISTURBANCES = ("lighting_scale", "image_noise")
DELAYS = ("observation_delay_steps", "action_delay_steps")
"""Wrappers apply these two kinds to any task. The other disturbances are a task's own to apply."""

_USUAL = {"camera_shift_mm": 2.5, "camera_turn_deg": 1.25}
"""What `quick` trains with, on a task that can move its cameras. It varies the lighting on every task."""
_NOMINAL = {
    "position_range_mm": 20,
    "part_height_mm": 0,
    "camera_shift_mm": 0,
    "camera_turn_deg": 0,
    "lighting_scale": 1,
}
_LEAST_LIGHTING = 0.25


class Scene(SettingsGroup):
    """What the policy observes, beside the joint angles, and the probe that it holds."""

    group = "scene"
    title = "Scene"
    presets: ClassVar[Changes] = {
        "smoke": {"image_size_px": 32},
        "paper": {"image_size_px": 512, "renderer": "opengl"},
    }

    observe: Annotated[Literal["images", "true-state"], AnyCase] = setting(
        "images",
        "Observe",
        "Whether the policy sees the cameras, or the simulator's true state of the task in their place.",
    )
    force: bool = setting(False, "Observe force", "Also gives the policy the force sensor's latest reading.")
    image_size_px: Count = setting(
        48, "Image size", "The height and width of each camera's image.", "px", ge=16, le=512
    )
    renderer: Annotated[Literal["rays", "opengl"], AnyCase] = setting(
        "rays",
        "Renderer",
        "How the cameras are drawn. Ray casting needs nothing installed. OpenGL is faster above about 100 "
        "px, and needs EGL.",
    )
    probe_radius_mm: Number = setting(
        1.5, "Probe radius", "The radius of the probe's rod and of its round tip.", "mm", ge=0.5, le=3.5
    )

    def unread(self, situation: Situation) -> Reasons:
        reasons = situation.task.not_implemented("scene", "observe", "renderer", "probe_radius_mm")
        if situation.task.implementation:
            reasons |= situation.task.not_implemented("scene", "force")
        if not situation.has_images:
            reasons |= because("without cameras", "image_size_px", "renderer")
        return reasons


class Demos(SettingsGroup):
    """Scripted demonstrations. Only successful ones are kept."""

    group = "demos"
    title = "Demonstrations"
    presets: ClassVar[Changes] = {"smoke": {"episodes": 4}, "paper": {"episodes": 800}}

    episodes: Count = setting(
        200, "Demonstrations", "The number of successful episodes to collect.", short="demos", ge=1, le=5000
    )
    first_seed: Count = setting(
        0, "First episode seed", "The attempts use consecutive seeds from here.", ge=0, le=MAX_SEED
    )
    noise_xy_mm: Number = setting(
        1.0,
        "Noise in the plane",
        "The amplitude of a smooth horizontal offset that is executed but not recorded, so that the policy "
        "learns to recover.",
        "mm",
        ge=0,
        le=2,
    )
    noise_z_mm: Number = setting(
        0.25,
        "Noise in height",
        "The amplitude of a smooth vertical offset that is executed but not recorded.",
        "mm",
        ge=0,
        le=0.5,
    )
    noise_approach_mm: Number = setting(
        2.0,
        "Noise on the approach",
        "A further offset on every axis while the tip approaches the part. It fades out over the last 10 mm.",
        "mm",
        ge=0,
        le=5,
    )

    @property
    def max_attempts(self) -> int:
        """The number of episodes after which a demonstrator that seldom succeeds is given up."""
        return 4 * self.episodes + 20

    def unread(self, situation: Situation) -> Reasons:
        return situation.task.not_implemented("demos", "noise_xy_mm", "noise_z_mm", "noise_approach_mm")


class Disturbances(SettingsGroup):
    """Disturbs demonstrations, post-training and validation. Each episode draws a strength up to this value.

    Draws fall to both sides of nominal: a factor lies between this and 1 / this, and a height between plus and minus.
    """

    group = "randomise"
    title = "Randomisation"
    presets: ClassVar[Changes] = {"smoke": _NOMINAL, "paper": _NOMINAL}

    position_range_mm: Number = setting(
        20.0,
        "Position range",
        "The part is shifted by up to this much in x and y. Every episode uses this full range.",
        "mm",
        ge=0,
        le=40,
    )
    part_height_mm: Number = setting(
        0.0,
        "Part height",
        "Raises the part by this much. In training, it is raised or lowered by up to this much.",
        "mm",
        ge=-5,
        le=10,
    )
    friction_scale: Number = setting(1.0, "Friction", "Multiplies all friction coefficients.", ge=0.1, le=5)
    stiffness_scale: Number = setting(
        1.0,
        "Contact stiffness",
        "Multiplies the stiffness of contacts. The arm's servos keep theirs.",
        ge=0.1,
        le=4,
    )
    camera_shift_mm: Number = setting(
        0.0,
        "Camera shift",
        "Moves each camera this far, in a random direction for each episode.",
        "mm",
        ge=0,
        le=20,
    )
    camera_turn_deg: Number = setting(
        0.0,
        "Camera turn",
        "Turns each camera this far, about a random axis for each episode.",
        "degrees",
        ge=0,
        le=20,
    )
    lighting_scale: Number = setting(1.0, "Lighting", "Multiplies the brightness of the images.", ge=0, le=4)
    image_noise: Number = setting(
        0.0,
        "Image noise",
        "The standard deviation of Gaussian noise that is added to the images.",
        "of 255 levels",
        ge=0,
        le=128,
    )
    observation_delay_steps: Count = setting(
        0, "Observation delay", "Everything that the policy sees is this old.", "control steps", ge=0, le=20
    )
    action_delay_steps: Count = setting(
        0, "Action delay", "Each action is executed this much later.", "control steps", ge=0, le=20
    )

    @classmethod
    def defaults_for(cls, task: "TaskInfo") -> dict[str, Any]:
        offered = {name: value for name, value in _USUAL.items() if f"{cls.group}.{name}" in task.implements}
        return offered | {"lighting_scale": 1.7} if task.implementation else {}

    def problems(self, situation: Situation) -> Iterator[Problem]:
        if self.lighting_scale < _LEAST_LIGHTING:
            message = f"must be at least {_LEAST_LIGHTING}, since training draws up to 1 / this too"
            yield Problem("randomise.lighting_scale", message)

    def unread(self, situation: Situation) -> Reasons:
        own = [name for name in Disturbances.model_fields if name not in (*IMAGE_DISTURBANCES, *DELAYS)]
        reasons = situation.task.not_implemented(Disturbances.group, *own)
        if not situation.has_images:
            reasons |= because("without cameras", "camera_shift_mm", "camera_turn_deg", *IMAGE_DISTURBANCES)
        return reasons
