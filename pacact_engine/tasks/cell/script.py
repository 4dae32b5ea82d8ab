"""A cell's demonstrator. Its poses are the tip in mm from the part's centre, and the x and y of the tool's axis."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.robots.chain import tool_frames
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.cell.layout import Cell
from pacact_engine.tasks.cell.route import Route
from pacact_engine.tasks.metal_touch.paths import line, smooth_noise

USUAL_STRIDE_MM = 0.5
_MAX_CONTACT_STEPS = 250
_MAX_TURN = np.radians(1.5)
"""In each step of the approach."""
_FUNNEL_MM = 10.0
_TILT_NOISE_PER_MM = np.radians(2)
_PRESS_SHARES = (0.13, 0.2)
"""Of the way from the least force to the limit."""


def contact_stride_mm(route: Route) -> float:
    """Return how far the demonstrator slides in a step. It traces a long path faster, to finish within the horizon."""
    return max(USUAL_STRIDE_MM, route.length_mm / _MAX_CONTACT_STEPS)


def plan(cell: Cell, start_mm: Array, pace: float, press_mm: float) -> Array:
    """Return the (steps, 5) poses that trace the path. `pace` scales the speed, which is 1 mm a step in free space."""
    route, hover_mm = cell.route, np.array(cell.layout.hover_mm)
    first_tilt = route.normals[0, :2]
    steps = max(np.linalg.norm(hover_mm - start_mm), np.linalg.norm(first_tilt) / _MAX_TURN, 1) / pace
    approach = np.linspace([*start_mm, 0, 0], [*hover_mm, *first_tilt], round(float(steps)) + 1)[1:]

    landing_mm = route.points_mm[0] - press_mm * route.normals[0]
    descent = line(np.append(hover_mm, first_tilt), np.append(landing_mm, first_tilt), pace * USUAL_STRIDE_MM)

    stride_mm = pace * contact_stride_mm(route)
    along_mm = np.arange(route.along_mm[0] + stride_mm, route.along_mm[-1] + 2 * stride_mm, stride_mm)
    normals = route.at(route.normals, along_mm)
    sliding = np.hstack([route.at(route.points_mm, along_mm) - press_mm * normals, normals[:, :2]])
    return np.vstack([approach, descent, sliding])


def demonstration(cell: Cell, start_mm: Array, seed: int, demos: Demos) -> Array:
    """Return (steps, 2, 5) poses: those to record, and the noisy ones to execute.

    The noise "in the plane" lies in the surface, and the noise "in height" along its normal.
    """
    rng, file = np.random.default_rng([seed, 1]), cell.layout.file
    pace = rng.uniform(0.8, 1.2)
    force_n = file.force_n.min + rng.uniform(*_PRESS_SHARES) * (file.force_n.max - file.force_n.min)
    poses = plan(cell, start_mm, pace, force_n / file.stiffness_n_per_mm)

    hover_mm = np.array(cell.layout.hover_mm)
    to_hover_mm = np.linalg.norm(poses[:, :3] - hover_mm, axis=1)
    is_approaching = np.arange(len(poses)) < to_hover_mm.argmin()
    funnel = np.where(is_approaching, np.minimum(to_hover_mm / _FUNNEL_MM, 1), 0)[:, None]
    size_mm = [demos.noise_xy_mm, demos.noise_xy_mm, demos.noise_z_mm] + funnel * demos.noise_approach_mm
    offsets_mm = tool_frames(poses[:, 3:]) @ (size_mm * smooth_noise(rng, len(poses)))[..., None]
    tilts = _TILT_NOISE_PER_MM * demos.noise_xy_mm * smooth_noise(rng, len(poses))[:, :2]
    return np.stack([poses, poses + np.hstack([offsets_mm[..., 0], tilts])], axis=1)
