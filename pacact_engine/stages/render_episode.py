"""Render an episode: its cameras at every step, the images that its policy was given, and a video."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import Image

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.figures import movie
from pacact_engine.analysis.recordings import read_recorded
from pacact_engine.analysis.replay import episode_path, outcome
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array, Observation
from pacact_engine.core.files import atomic, read_table
from pacact_engine.core.layout import CAMERA_SHEET, MOVIE, table_name
from pacact_engine.data import video
from pacact_engine.evaluation import observed
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.building import make_task

_SIZE_PX = 160
_MAX_WIDTH_PX = 400
_SHEET_COLUMNS = 16
_ONLY = np.zeros(1, np.int64)


def _numbered(table: Columns, prefix: str) -> Array:
    """Return the columns `prefix`0, `prefix`1 and so on, as (steps, columns)."""
    columns = [values for name, values in table.items() if name.removeprefix(prefix).isdecimal()]
    return np.column_stack(columns) if columns else np.empty((len(table["step"]), 0))


def _side_by_side(observation: Observation, steps: int) -> Array:
    """Return (steps, height, width, 3) frames of all the colour images, each brought to the same height."""
    views = [values for values in observation.values() if values.ndim == 4 and values.dtype == np.uint8]
    if not views:
        return np.zeros((steps, _SIZE_PX, 0, 3), np.uint8)
    widths = np.array([_SIZE_PX * view.shape[2] / view.shape[1] for view in views])
    scale = min(1, _MAX_WIDTH_PX / widths.sum())
    resized = []
    for view, width in zip(views, widths, strict=True):
        size = int(scale * width), int(scale * _SIZE_PX)
        resized.append(np.array([Image.fromarray(image).resize(size) for image in view]))
    return np.concatenate(resized, axis=2)


@contextmanager
def _without_display() -> Iterator[None]:
    """Have Gymnasium's MuJoCo environments draw through EGL, unless the user has chosen otherwise.

    By default they open a window. MuJoCo itself must be imported by now: with this variable and no EGL, that fails.
    """
    if sys.platform != "linux" or "MUJOCO_GL" in os.environ:
        yield
        return
    os.environ["MUJOCO_GL"] = "egl"
    try:
        yield
    finally:
        del os.environ["MUJOCO_GL"]


def _view_problem(task: Task) -> str | None:
    """Return why the task's own view cannot be drawn here. A video without it is still of use."""
    try:
        with _without_display():
            views = task.render(_ONLY)
    except Exception as error:
        return f"The task's own view could not be drawn ({error}). MuJoCo's needs EGL on the worker."
    return None if views else "The task declares has_view, and renders nothing."


def _cameras(task: Task, poses: Array, actions: Array, with_view: bool, context: Context) -> Array:
    """Draw a task in its recorded poses, or else play the recorded actions again."""
    frames = []
    if poses.shape[1]:
        sensed = task.sensed_in(poses)
        for step in range(len(poses)):
            pose = {key: values[step, None] for key, values in sensed.items()}
            frames.append(_side_by_side(task.present(_ONLY, pose), 1))
            context.tick()
        return np.concatenate(frames)
    if not actions.shape[1]:
        raise PacactError(
            "This episode was recorded by release 0.1.0, without its actions. Test the policy again."
        )
    for action in actions:
        task.step(_ONLY, action[None])
        views = task.render(_ONLY) if with_view else {}
        frames.append(_side_by_side(views | task.observe(_ONLY), 1))
        context.tick()
    return np.concatenate(frames)


def _sheet(frames: Array) -> Array:
    """Lay frames out in rows, so that a browser can show any of them at once."""
    padded = np.pad(frames, [(0, -len(frames) % _SHEET_COLUMNS), (0, 0), (0, 0), (0, 0)])
    rows = padded.reshape(-1, _SHEET_COLUMNS, *frames.shape[1:]).swapaxes(1, 2)
    return rows.reshape(-1, _SHEET_COLUMNS * frames.shape[2], 3)


def _task_for_viewing(job: StageJob, seed: int) -> Task:
    """Build the task with large cameras that show each step as it was, however late the policy saw it."""
    scene = job.recipe.scene.model_copy(
        update={"observe": "images", "renderer": "rays", "image_size_px": _SIZE_PX}
    )
    condition = job.recipe.evaluation.conditions[0].model_copy(update={"observation_delay_steps": 0})
    task = make_task(job.task, 1, job.recipe.model_copy(update={"scene": scene}), condition)
    task.reset(_ONLY, np.array([seed]))
    return task


def _write_observed(
    job: StageJob, context: Context, actions: Array, poses: Columns
) -> observed.ObservedLayout | None:
    """Write the images that the policy was given, if it was given any and the test recorded when."""
    if "frames_seen" not in poses or not poses["frames_seen"].any():
        return None
    memory = 0, int(poses["frames_seen"].max())
    task = make_task(job.task, 1, job.recipe, job.recipe.evaluation.conditions[0], memory=memory)

    def ticking(look: observed.Look) -> observed.Look:
        context.tick()
        return look

    looks = observed.looks(task, job.arguments["episode"], actions, poses)
    return observed.write_sheets(context.folder, map(ticking, looks))


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Write the video, and the sheets of whatever images the episode has.

    The job's arguments are the `recording`, the `episode`'s seed, and the `title` that names its policy.
    """
    info, seed, recording = TASKS[job.task], job.arguments["episode"], job.arguments["recording"]
    episodes = read_recorded(context.input / table_name(recording, "episodes"), job.task)
    steps = read_recorded(context.input / table_name(recording, "steps"), job.task)
    all_poses = read_table(context.input / table_name(recording, "poses"))
    index = episodes["episode"].tolist().index(seed)
    path = episode_path(job.task, episodes, steps, index)
    poses = {name: values[all_poses["episode"] == seed] for name, values in all_poses.items()}
    actions = _numbered(path, "action_")

    task = _task_for_viewing(job, seed)
    problem = _view_problem(task) if info.has_view else None
    cameras = _cameras(task, _numbered(poses, "q"), actions, info.has_view and not problem, context)
    count, height, width, _ = cameras.shape
    if width:
        with atomic(context.folder / CAMERA_SHEET) as scratch:
            Image.fromarray(_sheet(cameras)).save(scratch, compress_level=2)

    caption = f"{info.title}, episode {seed}: {outcome(episodes, index)}"
    frames = movie.frames(job.task, job.arguments["title"], caption, path, cameras)
    with atomic(context.folder / MOVIE) as scratch:
        video.encode(scratch, frames, movie.SHAPE, info.control_hz, lossless=False)
    return {
        "frames": count,
        "columns": _SHEET_COLUMNS,
        "width": width,
        "height": height,
        "problem": problem,
        "observed": _write_observed(job, context, actions, poses),
    }
