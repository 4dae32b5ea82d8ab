"""Settings of the scene, its demonstrations and its disturbances."""

from typing import Annotated, Literal

from pacact_engine.spec.fields import (
    MAX_SEED,
    AnyCase,
    Count,
    Number,
    Settings,
    setting,
)


class Scene(Settings):
    """What the policy observes, beside the joint angles, and the probe that it holds."""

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


class Demos(Settings):
    """Scripted demonstrations. Only successful ones are kept."""

    episodes: Count = setting(200, "Demonstrations", "Successful episodes to keep.", "", ge=1, le=5000)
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
        return 4 * self.episodes + 20


class Disturbances(Settings):
    """For demonstrations and post-training: each episode draws between the default and the value given."""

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
