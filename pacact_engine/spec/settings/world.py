"""Settings of the scene, its demonstrations and its disturbances."""

from typing import Annotated, ClassVar, Literal

from pacact_engine.spec.fields import MAX_SEED, AnyCase, Count, Number, setting
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because

IMAGE_DISTURBANCES = ("lighting_scale", "image_noise")
DELAYS = ("observation_delay_steps", "action_delay_steps")
"""Wrappers apply these two kinds to any task. The other disturbances are a task's own to apply."""


class Scene(SettingsGroup):
    """What the policy observes, beside the joint angles, and the probe that it holds."""

    group = "scene"
    title = "Scene"
    presets: ClassVar[Changes] = {
        "smoke": {"image_size_px": 32},
        "paper": {"image_size_px": 512, "renderer": "opengl"},
    }

    observe: Annotated[Literal["images", "true-state"], AnyCase] = setting(
        "images", "Observe", "Both cameras, or in their place the simulator's true state of the task."
    )
    force: bool = setting(False, "Observe force", "Also give the policy the sensor's last reading.")
    image_size_px: Count = setting(
        48, "Image size", "Height and width of both cameras' images.", "px", ge=16, le=512
    )
    renderer: Annotated[Literal["rays", "opengl"], AnyCase] = setting(
        "rays", "Renderer", "Rays need nothing installed. OpenGL is faster above about 100 px, and needs EGL."
    )
    probe_radius_mm: Number = setting(1.5, "Probe radius", "Of the probe and its tip.", "mm", ge=0.5, le=3.5)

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
        200, "Demonstrations", "Successful episodes to keep.", short="demos", ge=1, le=5000
    )
    first_seed: Count = setting(
        0, "First episode seed", "Attempts use consecutive seeds from here.", ge=0, le=MAX_SEED
    )
    noise_xy_mm: Number = setting(
        1.0,
        "Noise in the plane",
        "Amplitude of a smooth offset that is executed but not recorded, so the policy learns to recover.",
        "mm",
        ge=0,
        le=2,
    )
    noise_z_mm: Number = setting(0.25, "Noise in height", "The same, for height.", "mm", ge=0, le=0.5)
    noise_approach_mm: Number = setting(
        2.0,
        "Noise on the approach",
        "Added on every axis, and faded out over the last 10 mm.",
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
    """For demonstrations and post-training: each episode draws between the default and the value given."""

    group = "randomise"
    title = "Randomisation"

    position_range_mm: Number = setting(
        20.0, "Position range", "Largest shift of the part in x and y. Used as it is.", "mm", ge=0, le=40
    )
    part_height_mm: Number = setting(
        0.0, "Part height", "Added to the part's height; in training, either way.", "mm", ge=-5, le=10
    )
    friction_scale: Number = setting(1.0, "Friction", "Factor on all friction.", ge=0.1, le=5)
    stiffness_scale: Number = setting(
        1.0, "Contact stiffness", "Factor on the surfaces' stiffness. The servos' stays.", ge=0.1, le=4
    )
    camera_shift_mm: Number = setting(
        0.0, "Camera shift", "Of each camera, in a direction drawn for the episode.", "mm", ge=0, le=20
    )
    camera_turn_deg: Number = setting(
        0.0, "Camera turn", "Of each camera, about an axis drawn for the episode.", "degrees", ge=0, le=20
    )
    lighting_scale: Number = setting(1.0, "Lighting", "Factor on the light's brightness.", ge=0, le=4)
    image_noise: Number = setting(0.0, "Image noise", "SD of Gaussian noise.", "of 255 levels", ge=0, le=128)
    observation_delay_steps: Count = setting(
        0, "Observation delay", "Age of all that the policy sees.", "control steps", ge=0, le=20
    )
    action_delay_steps: Count = setting(
        0, "Action delay", "Before an action reaches the servos.", "control steps", ge=0, le=20
    )

    def unread(self, situation: Situation) -> Reasons:
        own = [name for name in Disturbances.model_fields if name not in (*IMAGE_DISTURBANCES, *DELAYS)]
        reasons = situation.task.not_implemented(Disturbances.group, *own)
        if not situation.has_images:
            reasons |= because("without cameras", "camera_shift_mm", "camera_turn_deg", *IMAGE_DISTURBANCES)
        return reasons
