"""A cell as a task: its contact, its success rule, and its way through a run."""

import json

import numpy as np
import onnxruntime
import pytest
import trimesh
from typer.testing import CliRunner

from pacact_engine.cells.building import build_cell, facts_of
from pacact_engine.cells.folder import CellFolder
from pacact_engine.cli.app import app
from pacact_engine.core.errors import SpecError
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.writing import export
from pacact_engine.interop.importing.finding import find
from pacact_engine.planning.carrying import carry_over
from pacact_engine.planning.derive import shortest
from pacact_engine.runtime.local import LocalRun
from pacact_engine.runtime.uploaded import read_whole_run
from pacact_engine.spec.cell_facts import cell_digest
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.settings import Disturbances
from pacact_engine.tasks.building import check_declared, make_task
from pacact_engine.tasks.cell.script import plan
from tests.cell_files import EXAMPLE, write_cell

BLIND = Recipe.model_validate({"scene": {"observe": "true-state"}})


def built(folder):
    """Return a cell and the name of its task."""
    cell = build_cell(CellFolder(folder)).cell
    cell.write(folder)
    facts = facts_of(cell, cell_digest(folder))
    facts.register(folder)
    return cell, facts.task


@pytest.fixture(scope="module")
def groove(tmp_path_factory):
    return built(write_cell(tmp_path_factory.mktemp("groove"), "groove"))


def play(name, poses_mm, condition=None):
    """Send each environment along its own (steps, 5) poses from the part's centre, and return the steps."""
    ids = np.arange(len(poses_mm))
    task = make_task(name, len(ids), BLIND, condition)
    task.reset(ids, np.zeros_like(ids))
    origin = np.pad(task.part_m(ids), ((0, 0), (0, 2)))
    actions = np.swapaxes(poses_mm, 0, 1) * [1e-3, 1e-3, 1e-3, 1, 1] + origin
    return task, [task.step(ids, row) for row in actions]


def script(cell, press_mm=0.5, pace=3.0):
    return plan(cell, np.array(cell.layout.start_mm), pace, press_mm)


def test_contact_in_a_groove_lies_within_a_fifth_of_a_millimetre_of_the_mesh(groove):
    cell, name = groove
    task, steps = play(name, [script(cell, -0.2, 1.5), script(cell, 0.2, 1.5)])
    assert max(step.peak_force_n[0] for step in steps) < 0.5
    assert steps[-1].success.tolist() == [False, True]

    task, steps = play(name, [script(cell, 0.5, 1.5)])
    sliding = [step for step in steps if 0 < step.coverage[0] < 1]
    tips_mm = 1e3 * (np.vstack([step.tip_m for step in sliding]) - task.part_m(np.arange(1)))
    _, gaps_mm, _ = trimesh.proximity.closest_point_naive(
        trimesh.Trimesh(cell.vertices_mm, cell.faces), tips_mm
    )
    assert len(sliding) > 80 and gaps_mm.max() < 0.2
    assert tips_mm[:, 2].min() < -5  # The groove's convex hull is level with the part's top, at 0.


def test_an_inner_corner_holds_the_tip_on_both_sides(tmp_path):
    wall = trimesh.creation.box(bounds=[[-30, 6, 5], [30, 12, 9]])
    (trimesh.creation.box(bounds=[[-30, -12, 0], [30, 12, 5]]) + wall).export(
        write_cell(tmp_path) / "dome.stl"
    )
    (tmp_path / "dome.csv").write_text("x,y,z\n-15,0,5\n15,0,5")
    cell, name = built(tmp_path)
    corners = [
        [*cell.layout.start_mm, 0, 0],
        [-15, 0, -4.8, 0, 0],
        [-15, 5.3, -4.8, 0, 0],
        [-15, 5.3, -4.8, 0, 0],
    ]
    poses = np.vstack([np.linspace(corners[leg], corners[leg + 1], 15) for leg in range(3)])
    task, steps = play(name, [poses])
    tip_mm = 1e3 * (steps[-1].tip_m - task.part_m(np.arange(1)))[0]
    np.testing.assert_allclose(tip_mm[1:], [6 - 1.5, -4], atol=0.3)
    assert np.abs(steps[-1].wrench[0, 1:3]).min() > 5


def test_three_millimetres_too_deep_is_near_the_force_limit_and_disturbances_act(groove):
    cell, name = groove
    poses = script(cell, 3.0)[:25]
    held = [np.vstack([poses, np.tile(poses[-1], (5, 1))])]
    usual, soft = (
        play(name, held, Disturbances(stiffness_scale=scale))[1][-1].force_n[0] for scale in (1, 0.25)
    )
    assert 40 < usual < 62 and soft < 0.7 * usual

    ids = np.arange(100)
    for condition, range_mm, height_mm in (
        (None, 15, 0),
        (Disturbances(position_range_mm=30, part_height_mm=2), 30, 2),
    ):
        task = make_task(name, len(ids), BLIND, condition)
        task.reset(ids, ids)
        shifts_mm = 1e3 * (task.part_m(ids) - cell.layout.centre_m)
        np.testing.assert_allclose(np.abs(shifts_mm).max(axis=0), [range_mm, range_mm, height_mm], rtol=0.05)


def test_only_tracing_forwards_in_contact_and_along_the_normal_succeeds(groove):
    cell, name = groove
    right = script(cell)
    first = len(right) - 50
    hopping, aside, upright = right.copy(), right.copy(), right.copy()
    hopping[first + 20 : first + 28, 2] += 2
    aside[first + 10 :, 0] += 4
    upright[:, 3:] = 0
    backwards = np.vstack([right[:first], right[first] + np.array([0, 0, 9, 0, 0]), right[:first:-1]])
    _, steps = play(name, [right, hopping, aside, upright, backwards])
    assert np.any([step.success for step in steps], axis=0).tolist() == [True, False, False, False, False]
    assert steps[-1].regions[1] == 4 and 0.7 < steps[-1].coverage[1] < 0.9

    total = {key: sum(step.reward_terms[key] for step in steps) for key in ("tilt", "traced")}
    np.testing.assert_allclose(total["traced"], BLIND.reward.traced * steps[-1].coverage)
    assert total["tilt"][3] < 3 * total["tilt"][0] < 0
    steepest_deg = np.degrees(np.arcsin(9 / 26))
    assert max(step.signals["tilt_deg"][3] for step in steps) == pytest.approx(steepest_deg, abs=2)


def test_a_saved_state_plays_on_alike_and_the_description_is_true(groove):
    cell, name = groove
    check_declared(make_task(name, 1, Recipe()), name, Recipe())
    check_declared(make_task(name, 1, BLIND), name, BLIND)
    ids, poses = np.arange(1), script(cell)
    task, _ = play(name, [poses[:30]])
    other = make_task(name, 1, BLIND)
    other.reset(ids, ids + 7)
    other.load_state_dict({key: values.copy() for key, values in task.state_dict().items()})
    action = task.hold(ids) + 1e-4
    assert task.step(ids, action).reward == other.step(ids, action).reward
    np.testing.assert_array_equal(task.true_state(ids), other.true_state(ids))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run in the example's cell, made as the manual says."""
    folder = tmp_path_factory.mktemp("run")
    spec = {
        "task": "cell",
        "preset": "smoke",
        "methods": ["act"],
        "scene": {"image_size_px": 16},
        "demos": {"episodes": 2},
        "pretrain": {"updates": 2},
        "validation": {"horizon": 8},
        "evaluation": {"episodes": 1, "protocols": ["completion"]},
    }
    (folder / "spec.json").write_text(json.dumps(spec))
    command = ["run", folder / "spec.json", "--cell", EXAMPLE, "--out", folder / "out", "--jobs", "1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pacact_engine.runtime.local.write_figures", lambda *_: None)
        result = CliRunner().invoke(app, list(map(str, command)))
    assert result.exit_code == 0, result.output
    return LocalRun(resolve(json.loads((folder / "out" / "spec.json").read_text())), folder / "out")


@pytest.mark.slow
def test_a_spec_takes_the_cells_defaults_and_keeps_its_own(run):
    assert run.spec.randomise.position_range_mm == run.spec.evaluation.conditions[0].position_range_mm == 15
    usual = LocalRun(resolve({"task": "cell", "cell": run.spec.cell}), run.folder).spec
    assert {condition.position_range_mm for condition in usual.evaluation.conditions} == {15}
    given = {"task": "cell", "cell": run.spec.cell, "randomise": {"position_range_mm": 20}}
    conditions = [{"name": "own", "position_range_mm": 20}, {"name": "dim", "lighting_scale": 0.5}]
    spec = LocalRun(resolve(given | {"evaluation": {"conditions": conditions}}), run.folder).spec
    assert [spec.randomise.position_range_mm, *(c.position_range_mm for c in spec.evaluation.conditions)] == [
        20,
        20,
        15,
    ]
    assert LocalRun(resolve(shortest(spec.dump())), run.folder).spec == spec

    for raw, words in (
        ({"task": "cell"}, "cell: is required"),
        ({"task": "cell", "cell": run.plan.runs[0].last_job}, "cell: no imported cell has the id"),
        ({"task": "contour", "cell": run.spec.cell}, "cell: has no effect on contour"),
        ({"task": run.plan.jobs[run.plan.runs[0].last_job].task}, "task: .* is not one of"),
    ):
        with pytest.raises(SpecError, match=words):
            LocalRun(resolve(raw), run.folder)


@pytest.mark.slow
def test_a_run_keeps_its_cell_when_it_is_uploaded_or_resumed(run):
    uploaded = read_whole_run(find(run.folder))
    cell_id = uploaded.spec.cell
    assert cell_id != run.spec.cell and uploaded.plan.jobs[cell_id].stage == "cell"
    assert uploaded.plan.needs(uploaded.plan.runs[0].last_job)[0].id == cell_id
    assert carry_over(run.plan, run.plan, {}) == run.plan


@pytest.mark.slow
def test_an_exported_policy_needs_no_simulator(run, tmp_path):
    checkpoint = run.folder / "jobs" / run.plan.runs[0].checkpoint_job / "policy"
    export(checkpoint, "onnx", tmp_path)
    joints = json.loads((run.folder / "jobs" / run.spec.cell / "cell.json").read_text())["rest_rad"]
    observation = {
        f"observation.images.{name}": np.zeros((16, 16, 3), np.uint8) for name in ("front", "wrist")
    }
    observation["observation.state"] = np.array(joints, np.float32)
    action = load_policy(checkpoint).select_action(observation)

    session = onnxruntime.InferenceSession(next(tmp_path.glob("*.onnx")))
    inputs = {port.name: observation[port.name][None] for port in session.get_inputs()}
    np.testing.assert_allclose(session.run(None, inputs)[0][0, 0], action, atol=1e-5)
    # Its actions are measured from the tool, which starts upright, 30 mm above the path's start.
    np.testing.assert_allclose(action[:3], [0.45 + 0.022, 0, 0.04], atol=0.008)
