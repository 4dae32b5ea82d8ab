import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from pacact_engine.spec.settings import Disturbances, Recipe
from pacact_engine.spec.tasks import BUNDLED
from pacact_engine.tasks.base import Setup, make_task
from pacact_engine.tasks.gym_task import GymTask
from tests.samples import pacact

EXAMPLE = Path(__file__).parents[2] / "examples/pusher"
IDS = np.arange(2)


def adapted(make):
    return type("Own", (GymTask,), {"make": lambda self: make()})(
        Setup(2, Recipe(), 10, 50, Disturbances(), False, 0)
    )


@pytest.mark.parametrize("name", BUNDLED)
@pytest.mark.parametrize("scene", [{"image_size_px": 16}, {"observe": "true-state", "force": True}])
def test_a_bundled_task_shows_what_its_description_says(name, scene):
    recipe = Recipe.model_validate({"scene": scene})
    task = make_task(name, 2, recipe)
    task.reset(IDS, IDS)
    assert {key: one.shape[1:] for key, one in task.observe(IDS).items()} == BUNDLED[name].observed(
        recipe.scene
    )
    assert len(task.action_names) == BUNDLED[name].action_size


def test_the_adapter_plays_an_environment_as_gymnasium_does_and_holds_still_after_its_end():
    task, env = adapted(lambda: gymnasium.make("CartPole-v1")), gymnasium.make("CartPole-v1")
    task.reset(IDS, np.array([3, 4]))
    env.reset(seed=4)
    rewards = [task.step(IDS, np.array([[0.9, 0.1], [0.2, 0.3]])).reward[1] for _ in range(30)]
    steps, ended = 0, False
    while not ended:
        (seen, _, ended, *_), steps = env.step(1), steps + 1
    np.testing.assert_array_equal(task.observe(IDS)["observation.state"][1], seen)
    assert rewards == [1] * steps + [0] * (30 - steps)


def test_an_adapted_environment_with_cameras_resumes_exactly():
    import pacact_engine.gym  # noqa: F401 (registers the environments)

    first, second = (
        adapted(lambda: gymnasium.make("PacAct/Contour-v0", scene={"image_size_px": 16})) for _ in range(2)
    )
    first.reset(IDS, IDS + 5)
    for step in range(4):
        first.step(IDS, np.full((2, 3), 0.02 + 0.002 * step))
    for name, array in second.arrays().items():
        array[...] = first.arrays()[name]
    second.restored()
    assert first.observe(IDS)["observation.images.front"].shape == (2, 16, 16, 3)
    np.testing.assert_equal(second.observe(IDS), first.observe(IDS))


def test_the_example_installs_appears_in_the_form_and_trains(tmp_path):
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*install, "--target", tmp_path / "site", EXAMPLE], check=True)
    broken = tmp_path / "site/broken-1.dist-info"
    broken.mkdir()
    (broken / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (broken / "entry_points.txt").write_text("[pacact.tasks]\nbroken = no_such_module:INFO\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}

    (tmp_path / "spec.yaml").write_text(
        "task: pusher\npreset: smoke\nposttrain: {rollout_chunks: 4, steps: 200}"
    )
    done = pacact("run", tmp_path / "spec.yaml", "--out", tmp_path / "run", env=environment)
    assert done.returncode == 0, done.stderr
    assert "The task broken is left out: No module named 'no_such_module'" in done.stderr
    rows = json.loads((tmp_path / "run/summary.json").read_text())["results"]
    assert [(row["task"], row["method"], row["episodes"]) for row in rows] == [
        ("pusher", "act", 3),
        ("pusher", "pac-act", 3),
    ]

    program = f"""
import sys
from fastapi.testclient import TestClient
from pacact_backend import serving
settings = serving.Settings(home={str(tmp_path / "home")!r})
database = serving.open_database(settings)
client = TestClient(serving.create_app(settings, database), base_url="http://localhost")
with database.write() as session:
    link = serving.auth.sign_in_link(session, "http://localhost")
client.get(link)
print('name="task" value="pusher"' in client.get("/experiments/new").text, "mujoco" in sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "True False\n"
    )
