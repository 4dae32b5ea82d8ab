"""Render an episode: draw its cameras again, as a sheet of frames and as a video."""

from typing import Any

import numpy as np
from PIL import Image

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.figures import movie
from pacact_engine.analysis.replay import Recording, episode_path
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array, Observation
from pacact_engine.core.files import atomic
from pacact_engine.core.layout import CAMERA_SHEET, MOVIE
from pacact_engine.data import video
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.rollout import Replay, rollout

_SIZE_PX = 160
_MAX_WIDTH_PX = 400
_SHEET_COLUMNS = 16
_ONLY = np.zeros(1, np.int64)


def _numbered(table: Columns, prefix: str, episode: int) -> Array:
    """Return one episode's rows of the columns `prefix`0, `prefix`1 and so on, (steps, columns)."""
    rows = table["episode"] == episode
    columns = [values[rows] for name, values in table.items() if name.removeprefix(prefix).isdecimal()]
    return np.column_stack(columns) if columns else np.empty((rows.sum(), 0))


def _side_by_side(observation: Observation, steps: int) -> Array:
    """Return (steps, height, width, 3) frames of all the colour images, each brought to the same height."""
    views = [values for values in observation.values() if values.ndim == 4 and values.dtype == np.uint8]
    if not views:
        return np.zeros((steps, _SIZE_PX, 0, 3), np.uint8)
    widths = np.array([_SIZE_PX * view.shape[2] / view.shape[1] for view in views])
    scale = min(1, _MAX_WIDTH_PX / widths.sum())
    resized = [
        np.array(
            [Image.fromarray(image).resize((int(scale * width), int(scale * _SIZE_PX))) for image in view]
        )
        for view, width in zip(views, widths, strict=True)
    ]
    return np.concatenate(resized, axis=2)


def _cameras(task: Task, poses: Array, actions: Array, context: Context) -> Array:
    """Draw a task in its recorded poses, or else play the recorded actions again."""
    if poses.shape[1]:
        return _side_by_side(task.present(np.zeros(len(poses), np.int64), task.sensed_in(poses)), len(poses))
    if not actions.shape[1]:
        raise PacactError(
            "This episode was recorded by release 0.1.0, without its actions. Test the policy again."
        )
    frames = []
    for _ in rollout(task, Replay(actions[None]), _ONLY, len(actions), lambda _: np.zeros(1, bool)):
        frames.append(_side_by_side(task.render(_ONLY) | task.observe(_ONLY), 1))
        context.tick()
    return np.concatenate(frames)


def _sheet(frames: Array) -> Array:
    """Lay frames out in rows, so that a browser can show any of them at once."""
    padded = np.pad(frames, [(0, -len(frames) % _SHEET_COLUMNS), (0, 0), (0, 0), (0, 0)])
    rows = padded.reshape(-1, _SHEET_COLUMNS, *frames.shape[1:]).swapaxes(1, 2)
    return rows.reshape(-1, _SHEET_COLUMNS * frames.shape[2], 3)


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Write the video, and the sheet if the task has anything to see."""
    info, episode = TASKS[job.task], job.arguments["episode"]
    recording = Recording("", "", "", context.input, job.arguments["recording"])
    episodes, steps = recording.table("episodes"), recording.table("steps")
    index = episodes["episode"].tolist().index(episode)

    for_viewing = {"observe": "images", "renderer": "rays", "image_size_px": _SIZE_PX}
    recipe = job.recipe.model_copy(update={"scene": job.recipe.scene.model_copy(update=for_viewing)})
    # The video shows each step as it was, however late the policy saw it.
    condition = recipe.evaluation.conditions[0].model_copy(update={"observation_delay_steps": 0})
    task = make_task(job.task, 1, recipe, condition)
    task.reset(_ONLY, np.array([episode]))
    poses = _numbered(recording.table("poses"), "q", episode)
    cameras = _cameras(task, poses, _numbered(steps, "action_", episode), context)
    context.tick()

    count, height, width, _ = cameras.shape
    if width:
        with atomic(context.folder / CAMERA_SHEET) as scratch:
            Image.fromarray(_sheet(cameras)).save(scratch, compress_level=2)
    title = f"{info.title}, episode {episode}: {episodes['end_reason'][index]}"
    frames = movie.frames(job.task, title, episode_path(job.task, episodes, steps, index), cameras)
    with atomic(context.folder / MOVIE) as scratch:
        video.encode(scratch, frames, movie.SHAPE, info.control_hz, lossless=False)
    return {"frames": count, "columns": _SHEET_COLUMNS, "width": width, "height": height}
