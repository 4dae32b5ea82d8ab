"""The public benchmarks, against their own packages. `make test-peers` runs these; CI does not."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from pacact_engine.core.features import STATE
from pacact_engine.interop.exporting.writing import export
from pacact_engine.isolation.child import ending_children
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.settings import Demos, Scene
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from tests.peers.benchmark_packages import HOME, play_as_shipped, run_in_benchmark
from tests.public import check_score, check_video, row_files
from tests.samples import run_locally

pytestmark = pytest.mark.peers
NAMES = ("pusht", "aloha-transfer", "aloha-insertion", "robosuite-square")
ONLY = np.zeros(1, np.int64)
OUTSIDE_SCRIPT = Path(__file__).parents[2] / "examples" / "play_benchmark.py"
BRIEF = {"preset": "smoke", "seeds": [0], "demos": {"episodes": 1}, "evaluation": {"episodes": 1}}


@pytest.fixture(autouse=True)
def _home(monkeypatch):
    monkeypatch.setenv("PACACT_HOME", str(HOME))
    with ending_children():
        yield


def demonstrated(task, name, seed):
    """Yield the executed action and the step, to the end of one demonstration."""
    task.reset(ONLY, np.array([seed]))
    script = task.demonstrator(np.array([seed]), Demos())
    for now in range(TASKS[name].horizon):
        action = np.clip(script(ONLY, now)[1], *TASKS[name].action_limits)
        step = task.step(ONLY, action)
        yield action[0], step
        if step.ended[0]:
            return


@pytest.mark.parametrize("name", NAMES)
def test_our_stepping_is_the_packages_own_in_states_frames_and_success(name, tmp_path):
    seed, draw_every = 1_000_003, 25 if name.startswith("aloha") else 1
    task = make_task(name, 1, Recipe())
    # An earlier episode in the same simulator must leave no trace.
    list(demonstrated(task, name, 7))
    task.reset(ONLY, np.array([seed]))
    sensed, actions, steps = [task.sense(ONLY)], [], []
    for action, step in demonstrated(task, name, seed):
        sensed.append(task.sense(ONLY))
        actions.append(action)
        steps.append(step)

    shipped = play_as_shipped(name, seed, np.array(actions), tmp_path, draw_every)
    assert np.array_equal([now[STATE][0] for now in sensed], shipped[STATE].astype(np.float32))
    assert [step.success[0] for step in steps] == shipped["successes"].tolist() and steps[-1].success[0]
    assert [step.signals["benchmark_score"][0] for step in steps] == shipped["rewards"].tolist()
    assert steps[-1].regions[0] == TASKS[name].milestone_count
    ours = [task.present(ONLY, now) for now in sensed[::draw_every]]
    for camera in ours[0].keys() - {STATE}:
        differing = [
            now
            for now, frame in enumerate(shipped[camera])
            if not np.array_equal(ours[now][camera][0], frame)
        ]
        assert len(shipped[camera]) == len(ours) and differing == []


@pytest.mark.parametrize("name", NAMES)
def test_an_episode_resumes_exactly_from_a_saved_state(name):
    recipe = Recipe(scene=Scene(observe="true-state"))
    task, resumed = make_task(name, 1, recipe), make_task(name, 1, recipe)
    resumed.reset(ONLY, ONLY)
    for now, (action, _) in enumerate(demonstrated(task, name, 2**41)):
        if now == 20:
            resumed.load_state_dict(task.state_dict())
        elif now > 20:
            resumed.step(ONLY, action[None])
            assert np.array_equal(resumed.true_state(ONLY), task.true_state(ONLY))
    assert now > 20


@pytest.mark.parametrize("name", ["aloha-transfer", "robosuite-square"])
def test_a_gripper_feels_nothing_in_the_air_and_a_force_on_the_table(name):
    task = make_task(name, 1, Recipe(scene=Scene(observe="true-state")))
    task.reset(ONLY, ONLY)
    if name == "robosuite-square":
        pressing = np.array([[0, 0, -1, 0, 0, 0, 1.0]])
    else:
        pressing = task.observe(ONLY)[STATE].astype(float)
        pressing[0, task.action_names.index("right_shoulder")] = 0.1
    steps = [task.step(ONLY, pressing) for _ in range(80)]
    assert steps[0].peak_force_n[0] == 0 and steps[0].tip_m[0, 2] > 0.1
    assert steps[-1].force_n[0] > 10 and steps[-1].tip_m[0, 2] < 0.03
    assert all(step.peak_force_n[0] >= step.force_n[0] for step in steps)


@pytest.mark.parametrize("name", NAMES)
def test_every_method_runs(name, tmp_path):
    """Frames are costly, so on all but PushT the methods see the state."""
    methods = [method for method, info in METHODS.items() if info.policy]
    spec = {"task": name, "methods": methods, **BRIEF}
    if name != "pusht":
        spec |= {"scene": {"observe": "true-state"}}
    run = run_locally(spec, tmp_path)
    rows = run.outputs().rows
    assert {row["method"] for row in rows} == set(methods)
    for row in rows:
        assert row["simulator_faults"] == 0 and (row["max_peak_force_n"] is not None) == (name != "pusht")
        check_score(run, row)


@pytest.mark.parametrize("name", ["pusht", "aloha-insertion", "robosuite-square"])
def test_a_policy_from_images_has_a_video_and_acts_alike_outside_pacact(name, tmp_path):
    run = run_locally({"task": name, "methods": ["act"], **BRIEF}, tmp_path / "run")
    (row,) = run.outputs().rows
    assert check_video(run, row, tmp_path / "video")["observed"]["inexact_steps"] == []

    (tmp_path / "exported").mkdir()
    export(next(run.folder.glob("jobs/*/policy")), "onnx", tmp_path / "exported")
    python = TASKS[name].isolation.environment.interpreter(HOME)
    install = ["pip", "install", "--quiet", "--no-deps", "--python", python, "--target", tmp_path / "site"]
    subprocess.run(
        [sys.executable, "-m", "uv", *install, f"onnxruntime=={onnxruntime.__version__}"], check=True
    )
    horizon = 30
    options = name, tmp_path / "exported" / "policy.onnx", "--episodes", 1, "--horizon", horizon
    printed = run_in_benchmark(name, OUTSIDE_SCRIPT, *options, PYTHONPATH=str(tmp_path / "site"))

    outside = json.loads(printed.splitlines()[-2])
    _, steps = row_files(run, row)
    ours = [steps[f"action_{index}"][horizon - 1] for index in range(TASKS[name].action_size)]
    assert outside["episode"] == steps["episode"][0] and np.allclose(outside["last_action"], ours, atol=2e-3)
    assert outside["benchmark_score"] == pytest.approx(steps["benchmark_score"][:horizon].max(), abs=1e-3)
