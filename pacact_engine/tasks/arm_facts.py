"""What the descriptions of the tasks on our arm share."""

from typing import Any

from pacact_engine.spec.groups import Changes

ON_OUR_ARM: dict[str, Any] = {
    "cameras": ("front", "wrist"),
    "position_axes": (0, 1, 2),
    "has_true_state": True,
    "has_own_reward": False,
}
ARM_SETTINGS = (
    *(f"scene.{name}" for name in ("observe", "force", "renderer")),
    *(f"demos.{name}" for name in ("noise_xy_mm", "noise_z_mm", "noise_approach_mm")),
    *(
        f"randomise.{name}"
        for name in ("position_range_mm", "part_height_mm", "friction_scale", "stiffness_scale")
    ),
    *(f"randomise.{name}" for name in ("camera_shift_mm", "camera_turn_deg")),
)
ARM_SIGNALS = {"progress_mm": "mm", "new_milestones": "", "jerk_mm": "mm"}

LONGER_TRAINING: Changes = {"pretrain": {"updates": 2500}}
"""Contour is the easiest task, and the settings' defaults are its own."""
