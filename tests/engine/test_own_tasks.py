import json
import subprocess
import sys

import numpy as np
import pytest

from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.tasks import BUNDLED
from pacact_engine.tasks.building import make_task
from tests.installing import installed
from tests.samples import pacact

IDS = np.arange(2)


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


@pytest.mark.slow
def test_the_example_installs_appears_in_the_form_and_trains(tmp_path):
    environment = installed(tmp_path / "site", "pusher")
    broken = tmp_path / "site/broken-1.dist-info"
    broken.mkdir()
    (broken / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (broken / "entry_points.txt").write_text("[pacact.tasks]\nbroken = no_such_module:INFO\n")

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
