"""Film: draw the cameras again for one recorded episode, as a sheet of frames and as a video."""

from typing import Any

import numpy as np
from PIL import Image

from pacact_engine.analysis.figures import movie
from pacact_engine.analysis.replay import Recording, episode_path
from pacact_engine.core.files import atomic
from pacact_engine.core.layout import CAMERA_SHEET, MOVIE
from pacact_engine.data import video
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.arm_task import ArmTask
from pacact_engine.tasks.base import make_task

_SIZE_PX = 160
_SHEET_COLUMNS = 16


def _sheet(frames: np.ndarray) -> np.ndarray:
    """Frames in rows, so that a browser can show any of them at once."""
    padded = np.pad(frames, [(0, -len(frames) % _SHEET_COLUMNS), (0, 0), (0, 0), (0, 0)])
    rows = padded.reshape(-1, _SHEET_COLUMNS, *frames.shape[1:]).swapaxes(1, 2)
    return rows.reshape(-1, _SHEET_COLUMNS * frames.shape[2], 3)


def run(job: StageJob, context: Context) -> dict[str, Any]:
    name, episode = job.arguments["recording"], job.arguments["episode"]
    recording = Recording("", "", "", context.input, name)
    episodes, poses = recording.table("episodes"), recording.table("poses")
    index = episodes["episode"].tolist().index(episode)
    qpos = np.column_stack([values for key, values in poses.items() if key.startswith("q")])
    qpos = qpos[poses["episode"] == episode]

    changes = {"observe": "images", "renderer": "rays", "image_size_px": _SIZE_PX}
    recipe = job.recipe.model_copy(update={"scene": job.recipe.scene.model_copy(update=changes)})
    task, only = make_task(job.task, 1, recipe, recipe.evaluation.conditions[0]), np.zeros(1, np.int64)
    assert isinstance(task, ArmTask)
    task.reset(only, np.array([episode]))
    views = task.look(np.zeros(len(qpos), np.int64), qpos, np.arange(len(qpos)))
    cameras = np.concatenate(list(views.values()), axis=2)
    context.tick()
    with atomic(context.folder / CAMERA_SHEET) as scratch:
        Image.fromarray(_sheet(cameras)).save(scratch, compress_level=2)

    title = f"{TASKS[job.task].title}, episode {episode}: {episodes['end_reason'][index]}"
    frames = movie.frames(job.task, title, episode_path(episodes, recording.table("steps"), index), cameras)
    with atomic(context.folder / MOVIE) as scratch:
        video.encode(scratch, frames, movie.SHAPE, TASKS[job.task].control_hz, lossless=False)
    return {"frames": len(qpos), "columns": _SHEET_COLUMNS, "width": cameras.shape[2], "height": _SIZE_PX}
