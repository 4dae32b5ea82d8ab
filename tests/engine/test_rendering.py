"""Rendering a recorded episode, against what a driver was really given, and tracing the demonstrations."""

import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

from pacact_engine.analysis.episodes import POSITION
from pacact_engine.analysis.replay import Recording, episode_path, pair
from pacact_engine.core.features import IMAGE_PREFIX, past_key
from pacact_engine.core.files import write_json, write_table
from pacact_engine.data.dataset import Dataset
from pacact_engine.evaluation import observed
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.planning.plan import StageJob
from pacact_engine.spec.tasks import TASKS
from pacact_engine.stages import collect, render_episode, trace_demos
from pacact_engine.tasks.building import make_task
from tests.installing import installed
from tests.samples import quiet_context

SEEDS = np.array([7, 8])
STEPS = 9
HARSH = {
    "name": "harsh",
    "lighting_scale": 0.7,
    "image_noise": 9,
    "observation_delay_steps": 2,
    "action_delay_steps": 1,
}
MOVED = HARSH | {"camera_shift_mm": 8, "camera_turn_deg": 2}


def job_for(task, settings, **arguments):
    unused = {
        "seed": None,
        "input": None,
        "made_with": {},
        "salt": "",
        "chunk_size": None,
        "episode_seeds": (),
    }
    return StageJob(stage="film", task=task, task_version=1, settings=settings, arguments=arguments, **unused)


class Watcher:
    """Moves about, and keeps what it is shown at every third step."""

    def __init__(self, actions):
        self.actions = actions
        self.now = 0
        self.shown = {}

    def act(self, ids, observe):
        if self.now % 3 == 0:
            self.shown[self.now] = observe(ids)
        self.now += 1
        return self.actions[self.now - 1, ids]


def recorded(folder, name, condition, scene=(), frames=1):
    """Test a watcher on two episodes. Return it, and the job that renders the second."""
    settings = {"scene": dict(scene), "evaluation": {"conditions": [condition]}}
    job = job_for(name, settings, recording="completion-0", episode=int(SEEDS[1]), title="watcher")
    info = TASKS[name]
    task = make_task(name, 2, job.recipe, job.recipe.evaluation.conditions[0], memory=(0, frames))
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, 2, info.action_size))
    watcher = Watcher(0.02 * actions + ([0, 0, 0.06] if name == "contour" else 0) if info.arm else actions)
    raw = run_protocols(task, info, watcher, SEEDS, ["completion"], STEPS)["completion"]
    for table in ("episodes", "steps", "poses"):
        write_table(folder / f"completion-0-{table}.parquet", getattr(raw, table))
    return watcher, job


def render(job, folder):
    (folder / "out").mkdir(exist_ok=True)
    return render_episode.run(job, quiet_context(folder / "out", [folder]))


def video_frames(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


@pytest.mark.parametrize(
    ("name", "condition", "scene", "frames"),
    [
        ("contour", MOVED, {"image_size_px": 24}, 2),
        ("square", MOVED, {"image_size_px": 32, "renderer": "opengl"}, 1),
        ("toy-camera", HARSH, {}, 1),
    ],
)
def test_the_sheets_hold_pixel_for_pixel_what_the_policy_was_given(
    tmp_path, monkeypatch, name, condition, scene, frames
):
    monkeypatch.setattr(observed, "_SHEET_HEIGHT_PX", 2 * scene.get("image_size_px", 16))
    watcher, job = recorded(tmp_path, name, condition, scene, frames)
    layout = render(job, tmp_path)["observed"]
    assert (layout["steps"], layout["inexact_steps"], layout["rows_per_sheet"]) == ([0, 3, 6], [], 2)
    for look, given in enumerate(watcher.shown.values()):
        sheet = np.array(Image.open(tmp_path / f"out/observed-{look // 2}.png"))
        row = sheet[look % 2 * layout["row_height"] :]
        drawn = {
            past_key(IMAGE_PREFIX + view["camera"], view["age"]): row[
                : view["height"], view["left"] : view["left"] + view["width"]
            ]
            for view in layout["views"]
        }
        np.testing.assert_equal(drawn, {key: given[key][1] for key in given if key.startswith(IMAGE_PREFIX)})
    assert len(video_frames(tmp_path / "out/replay.mp4")) == STEPS


def test_images_that_come_out_otherwise_than_in_the_test_are_marked(tmp_path):
    _, job = recorded(tmp_path, "toy-camera", HARSH)
    dimmer = job_for(
        job.task, {"evaluation": {"conditions": [HARSH | {"lighting_scale": 0.69}]}}, **job.arguments
    )
    assert render(dimmer, tmp_path)["observed"]["inexact_steps"] == [0, 3, 6]


def test_a_task_without_camera_or_position_gets_a_video_of_its_reward(tmp_path):
    _, job = recorded(tmp_path, "toy", {"name": "nominal"})
    result = render(job, tmp_path)
    assert (result["width"], result["observed"]) == (0, None)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["replay.mp4"]
    frames = video_frames(tmp_path / "out/replay.mp4")
    cursors = [frame[100:460, 90:].sum(axis=(0, 2)).argmin() for frame in frames[1:]]
    assert len(frames) == STEPS
    assert (np.diff(cursors) > 50).all()


@pytest.mark.slow
@pytest.mark.parametrize("has_egl", [True, False])
def test_the_example_shows_its_own_view_where_there_is_egl_and_says_why_not_elsewhere(tmp_path, has_egl):
    program = f"""
import json, pathlib, sys
if not {has_egl}:
    sys.modules["OpenGL.EGL"] = sys.modules["mujoco.egl"] = None
from tests.engine.test_rendering import recorded, render
folder = pathlib.Path({str(tmp_path)!r})
print(json.dumps(render(recorded(folder, "pusher", {{"name": "nominal"}})[1], folder)))
"""
    environment = installed(tmp_path / "site", "pusher")
    result = json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))
    frames = video_frames(tmp_path / "out/replay.mp4")
    assert len(frames) == STEPS
    if has_egl:
        assert (result["width"], result["problem"]) == (320, None)
        assert np.array(Image.open(tmp_path / "out/cameras.png"))[:, :320].std() > 20
    else:
        assert result["width"] == 0
        assert "EGL" in result["problem"]


@pytest.mark.parametrize("name", ["contour", "square"])
def test_the_band_from_stored_joints_is_where_the_demonstrator_went(tmp_path, name):
    job = job_for(name, {"scene": {"observe": "true-state"}, "demos": {"episodes": 2, "first_seed": 5}})
    write_json(tmp_path / "result.json", collect.run(job, quiet_context(tmp_path)))
    context = quiet_context(tmp_path / "out", [tmp_path])
    stored = list(trace_demos._demos(job, context))
    paths_mm = trace_demos.run(job, context)["paths_mm"]
    shutil.rmtree(tmp_path / "dataset")
    played = list(trace_demos._demos(job, context))
    assert len(paths_mm) == len(stored) == len(played) == 2
    for path_mm, before, after in zip(paths_mm, stored, played, strict=True):
        # A dataset holds the position before each step, and the simulator reports the one after it.
        np.testing.assert_allclose(before.tip_m[1:], after.tip_m[:-1], atol=1e-4)
        steps = {"episode": np.zeros(len(after.tip_m))} | dict(
            zip(POSITION, 1e3 * after.tip_m.T, strict=True)
        )
        episodes = {"episode": [0]} | {
            f"part_{axis}": 1e3 * after.part_m[:, i] for i, axis in enumerate(POSITION)
        }
        replayed = episode_path(name, episodes, steps, 0)
        assert path_mm[-1] == pytest.approx([replayed["x_mm"][-2], replayed["y_mm"][-2]], abs=0.1)


def test_the_band_skips_the_seeds_of_failed_attempts(tmp_path):
    def traced(first_seed, attempts):
        job = job_for("contour", {"demos": {"first_seed": first_seed}})
        write_json(tmp_path / "result.json", {"attempts": attempts})
        return trace_demos.run(job, quiet_context(tmp_path / "out", [tmp_path]))["paths_mm"]

    job = job_for("contour", {"scene": {"observe": "true-state"}, "demos": {"episodes": 1, "first_seed": 5}})
    collect.run(job, quiet_context(tmp_path))
    (path_mm,) = traced(first_seed=2, attempts=4)
    assert [path_mm] == traced(first_seed=5, attempts=1)
    assert traced(first_seed=2, attempts=3) == []


def test_a_pair_is_never_one_policy_twice(tmp_path):
    starts = {"diffusion": None, "act": None, "pac-act": "act"}
    recordings = [Recording(label, "", "", tmp_path, "", None, start) for label, start in starts.items()]

    def labels(left, right):
        return [recording.label for recording in pair(recordings, left, right)]

    for left in (*starts, None, "gone"):
        for right in (*starts, None, "gone"):
            shown = labels(left, right)
            assert shown[0] != shown[1]
            assert right not in starts or shown[1] == right
            assert left not in starts or left == right or shown[0] == left
    assert labels(None, None) == ["act", "pac-act"]
    assert pair(recordings[:1], "diffusion", "diffusion") == recordings[:1]


@pytest.mark.slow
def test_a_task_without_our_arm_gets_a_band_too(tmp_path):
    program = f"""
import json, pathlib
from tests.engine.test_rendering import collect, job_for, quiet_context, trace_demos, write_json
folder, job = pathlib.Path({str(tmp_path)!r}), job_for("pusher", {{"demos": {{"episodes": 3}}}})
write_json(folder / "result.json", collect.run(job, quiet_context(folder)))
print(json.dumps(trace_demos.run(job, quiet_context(folder / "out", [folder]))))
"""
    environment = installed(tmp_path / "site", "pusher")
    paths_mm = json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))[
        "paths_mm"
    ]
    lengths = Dataset(tmp_path / "dataset").lengths
    assert [len(path) for path in paths_mm] == np.minimum(lengths, 200).tolist()
    # The hand ends behind the cylinder, which is then at the goal.
    assert all(np.linalg.norm(np.subtract(path[-1], (450, -50))) < 200 for path in paths_mm)
