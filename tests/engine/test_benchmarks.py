"""PushT as a user meets it: installed by the command, and run at `smoke` through its own environment."""

from pathlib import Path

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

from pacact_engine.cli.app import app
from pacact_engine.core.errors import PacactError
from pacact_engine.data.dataset import Dataset
from pacact_engine.planning.fitting import fits, nearest_scene
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.reading import read_file
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.variants import variants
from tests.public import check_score, row_files
from tests.samples import run_locally

EXAMPLE = Path(__file__).parents[2] / "examples" / "pusht.yaml"


def test_pusht_is_installed_and_runs_at_smoke(tmp_path, monkeypatch):
    monkeypatch.setenv("PACACT_HOME", str(tmp_path / "home"))
    spec = read_file(EXAMPLE) | {"preset": "smoke", "seeds": [0]}
    with pytest.raises(PacactError, match="Run `pacact task install pusht`"):
        run_locally(spec, tmp_path / "run")
    assert CliRunner().invoke(app, ["task", "install", "pusht"]).exit_code == 0
    before = psutil.Process().children()
    run = run_locally(spec, tmp_path / "run")
    assert set(psutil.Process().children()) <= set(before)

    dataset = Dataset(next(run.folder.glob("jobs/*/dataset")))
    assert dataset.inputs == {"observation.state": (2,), "observation.image": (96, 96, 3)}
    assert dataset.column("next.done").sum() == 4 and dataset.videos == ["observation.image"]
    rows = run.outputs().rows
    assert [(row["method"], row["simulator_faults"]) for row in rows] == [("act", 0), ("pac-act-plus", 0)]
    check_score(run, rows[0])
    episodes, steps = row_files(run, rows[0])
    assert np.allclose(steps["benchmark_score"], np.minimum(steps["coverage"] / 0.95, 1), atol=1e-6)
    assert len(set(episodes["part_x_mm"])) == 3


@pytest.mark.parametrize(
    ("task", "inputs", "action_size", "fps", "scene"),
    [
        ("pusht", {"observation.image": [96, 96, 3]}, 2, 10, {}),
        ("pusht", {"observation.environment_state": [16]}, 2, 10, {"observe": "true-state"}),
        ("aloha-insertion", {"observation.images.top": [480, 640, 3]}, 14, 50, {}),
    ],
)
def test_inputs_with_lerobots_names_fit(task, inputs, action_size, fps, scene):
    facts = {"inputs": {"observation.state": [action_size], **inputs}, "action_size": action_size, "fps": fps}
    assert fits(facts)[task] == [] and nearest_scene(facts, task) == scene


@pytest.mark.parametrize("task", ["pusht", "aloha-transfer", "aloha-insertion", "robosuite-square"])
def test_every_method_can_be_planned_on_a_benchmark_at_every_preset(task):
    methods = [name for name, info in METHODS.items() if info.policy]
    for preset in PRESETS:
        assert len(variants(resolve({"task": task, "preset": preset, "methods": methods}))) == len(methods)
