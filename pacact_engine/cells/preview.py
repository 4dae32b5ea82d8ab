"""Trying a built cell before any training: its demonstrations, and pictures of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from pacact_engine.cells.building import BuiltCell
from pacact_engine.cells.collisions import scene_with_arm
from pacact_engine.cells.report import DEMONSTRATION, PICTURES, Demonstration, Trial
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import IMAGE_PREFIX, Array
from pacact_engine.data import video
from pacact_engine.sim.cameras import RayCameras, Shots
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.cell import REGIONS, TOLERANCE_MM
from pacact_engine.tasks.cell.layout import MM
from pacact_engine.tasks.cell.scene import camera_frame, framing

EPISODES = 8
_PICTURE_PX = 360
_VIDEO_PX = 96
_VIDEO_FRAMES = 60
_FOV_DEG = 30.0
_PATH_COLOUR = (37, 99, 235)
_FIRST = np.zeros(1, np.int64)


@dataclass(frozen=True, eq=False)
class Played:
    """The demonstrator's episodes. Each array is (steps, episodes, ...), and holds on after an episode's end."""

    joints: Array
    peak_force_n: Array
    tilt_deg: Array
    coverage: Array
    tip_mm: Array
    """From the part's centre."""
    steps: Array
    success: Array


def play(task_name: str, tick: Callable[[], None]) -> Played:
    """Run the demonstrator on the first episodes that collecting would."""
    recipe = Recipe.model_validate({"scene": {"observe": "true-state"}})
    task, ids = make_task(task_name, EPISODES, recipe), np.arange(EPISODES)
    task.reset(ids, ids)
    demonstrator, part_m = task.demonstrator(ids, recipe.demos), task.part_m(ids)
    steps, success, has_ended = np.zeros(EPISODES, int), np.zeros(EPISODES, bool), np.zeros(EPISODES, bool)
    rows: list[tuple[Array | None, ...]] = []
    while not has_ended.all():
        _, actions, is_last = demonstrator(ids, len(rows))
        step = task.step(ids, actions)
        assert step.tip_m is not None and part_m is not None
        peaks_n = np.where(has_ended, 0, step.signal("peak_force_n"))
        rows.append(
            (task.poses(ids), peaks_n, step.signal("tilt_deg"), step.coverage, (step.tip_m - part_m) / MM)
        )
        steps += ~has_ended
        success |= step.success & ~has_ended
        has_ended |= step.ended | is_last | (steps == TASKS[task_name].horizon)
        tick()
    joints, peak_force_n, tilt_deg, coverage, tip_mm = map(np.array, zip(*rows, strict=True))
    return Played(joints, peak_force_n, tilt_deg, coverage, tip_mm, steps, success)


def _place(built: BuiltCell, tip_mm: Array) -> str:
    route = built.cell.route
    return built.part.place(route.along_mm[np.linalg.norm(route.points_mm - tip_mm, axis=1).argmin()])


def judge(built: BuiltCell, played: Played) -> Trial:
    """Return how the demonstrator did. Refuse a cell in which it seldom succeeds, or presses past the limit."""
    limit_n, successes = built.cell.layout.file.force_n.max, int(played.success.sum())
    if played.peak_force_n.max() > limit_n:
        step, hardest = np.unravel_index(played.peak_force_n.argmax(), played.peak_force_n.shape)
        raise PacactError(
            f"The demonstrator presses with {played.peak_force_n.max():,.0f} N, past the limit of {limit_n:g} N, near "
            f"{_place(built, played.tip_mm[step, hardest])}. The tip collides with a wall or a step there"
        )
    if successes < EPISODES / 2:
        failed = played.success.argmin()
        growth = np.diff(played.coverage[: played.steps[failed], failed], prepend=0) > 0
        # It is stuck where the coverage first stands still for a while.
        is_stuck = np.maximum.accumulate(growth) & (np.convolve(growth, np.ones(6))[5:] == 0)
        raise PacactError(
            f"The demonstrator traces the path in only {successes} of {EPISODES} episodes. It first loses the surface "
            f"or its normal near {_place(built, played.tip_mm[is_stuck.argmax(), failed])}. Keep the path 2 mm from "
            "edges and sharp bends, or raise tool.tilt_tolerance_deg"
        )
    episode = int(played.success.argmax())
    steps = played.steps[episode]
    return Trial(
        episodes=EPISODES,
        successes=successes,
        mean_steps=float(played.steps[played.success].mean()),
        peak_force_n=round(float(played.peak_force_n.max()), 2),
        shown=Demonstration(
            episode=episode,
            peak_force_n=played.peak_force_n[:steps, episode].round(2).tolist(),
            tilt_deg=played.tilt_deg[:steps, episode].round(2).tolist(),
        ),
    )


def _picture(scene: mujoco.MjSpec, joints: Array, frame: Array, points_m: Array) -> tuple[Image.Image, Array]:
    """Draw a scene from a direction, with some points in view. Return the camera's position too."""
    target_m, distance_m = framing(points_m, frame, 0.92 * _FOV_DEG)
    for camera in list(scene.cameras):
        scene.delete(camera)
    position_m = target_m + distance_m * frame[2]
    scene.worldbody.add_camera(pos=position_m, xyaxes=frame[:2].ravel(), fovy=_FOV_DEG)
    model = scene.compile()
    part_m = model.body("part").pos[None, None]
    shot = Shots(joints[None], part_m, np.zeros((1, 1, 3)), np.eye(3)[None, None])
    return Image.fromarray(RayCameras(model, _PICTURE_PX).render(shot)[0, 0]), position_m


def _scene_picture(built: BuiltCell) -> Image.Image:
    layout, joints = built.cell.layout, np.array(built.cell.layout.rest_rad)
    motions = [np.eye(4), *layout.arm.link_motions(joints[None])[0]]
    points_m = [
        hull.points_m @ motions[hull.link][:3, :3].T + motions[hull.link][:3, 3] for hull in built.hulls
    ]
    points_m += [layout.centre_m + MM * built.cell.vertices_mm, np.zeros((1, 3))]
    side_deg = np.degrees(np.arctan2(layout.centre_m[1], layout.centre_m[0])) - 60
    scene = scene_with_arm(built.cell, built.hulls)
    return _picture(scene, joints, camera_frame(side_deg, 25), np.vstack(points_m))[0]


def _path_picture(built: BuiltCell) -> Image.Image:
    """The part, with the path, its regions and the tool's axis along it drawn over the top."""
    cell, frame = built.cell, camera_frame(-70, 55)
    route, centre_m = cell.route, np.array(cell.layout.centre_m)
    low_mm, high_mm = route.points_mm.min(axis=0) - 30, route.points_mm.max(axis=0) + 30
    scene = scene_with_arm(cell, ())
    in_view_m = centre_m + MM * cell.vertices_mm.clip(low_mm, high_mm)
    image, camera_m = _picture(scene, np.array(cell.layout.rest_rad), frame, in_view_m)
    image = image.resize((2 * _PICTURE_PX, 2 * _PICTURE_PX), Image.Resampling.BICUBIC)

    def pixels(points_mm: Array) -> list[tuple[float, float]]:
        seen = (centre_m + MM * points_mm - camera_m) @ frame.T
        slopes = seen[:, :2] / -seen[:, 2:] / np.tan(np.radians(_FOV_DEG) / 2)
        return [(_PICTURE_PX * (1 + right), _PICTURE_PX * (1 - up)) for right, up in slopes.tolist()]

    pen = ImageDraw.Draw(image)
    pen.line(pixels(route.path_mm), _PATH_COLOUR, width=4, joint="curve")
    along_mm = np.linspace(0, route.length_mm, 4 * (REGIONS - 1) + 1)
    points_mm, normals = route.at(route.points_mm, along_mm), route.at(route.normals, along_mm)
    for point_mm, normal in zip(points_mm, normals, strict=True):
        pen.line(pixels(np.array([point_mm, point_mm + 4 * TOLERANCE_MM * normal])), (234, 88, 12), width=3)
    for number, centre in enumerate(pixels(points_mm[::4]), 1):
        pen.circle(centre, 14, _PATH_COLOUR)
        pen.text(centre, str(number), "white", anchor="mm", font_size=20)
    return image


def _viewer(task_name: str, size_px: int, seed: int) -> Task:
    task = make_task(task_name, 1, Recipe.model_validate({"scene": {"image_size_px": size_px}}))
    task.reset(_FIRST, np.array([seed]))
    return task


def _views(task: Task, joints: Array) -> dict[str, Array]:
    observation = task.present(_FIRST, task.sensed_in(joints[None]))
    return {name: observation[IMAGE_PREFIX + name][0] for name in ("front", "wrist")}


def write_pictures(built: BuiltCell, task_name: str, played: Played, episode: int, folder: Path) -> None:
    """Write the scene, the path, each camera's view as a policy gets it, and one demonstration's video."""
    joints = played.joints[: played.steps[episode], episode]
    policy_view = _viewer(task_name, Recipe().scene.image_size_px, episode)
    pictures = {"scene": _scene_picture(built), "path": _path_picture(built)}
    pictures |= {
        name: Image.fromarray(view) for name, view in _views(policy_view, joints[len(joints) // 3]).items()
    }
    for name in PICTURES:
        pictures[name].save(folder / f"{name}.png")

    viewer, stride = _viewer(task_name, _VIDEO_PX, episode), -(-len(joints) // _VIDEO_FRAMES)
    frames = (np.hstack(list(_views(viewer, pose).values())) for pose in joints[::stride])
    video.encode(
        folder / DEMONSTRATION,
        frames,
        (_VIDEO_PX, 2 * _VIDEO_PX),
        TASKS[task_name].control_hz,
        lossless=False,
    )
