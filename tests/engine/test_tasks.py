import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import pacact_engine.gym  # noqa: F401
from pacact_engine.core.errors import SpecError
from pacact_engine.planning.fitting import fits
from pacact_engine.planning.plan import StageJob
from pacact_engine.planning.stored import Stored, check_suits
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.tasks import BUNDLED
from pacact_engine.spec.variants import variants
from tests.moves import ONE, follow, started
from tests.samples import DATA

CORNERS = [(20, 0), (0, 20), (-20, 0), (0, -20)]
CROSS = [(0, 0), (-20, 0), (0, 0), (20, 0), (0, 0), (0, 20), (0, 0), (0, -20)]


def slide(task, points):
    return follow(task, (*points[0], 3), *[(x, y, -0.4) for x, y in points])


@pytest.mark.parametrize("probe_radius_mm", [1.5, 2.5])
@pytest.mark.parametrize(("name", "steps"), [("contour", 235), ("diamond", 160), ("cross", 330)])
def test_each_demonstrator_succeeds_gently_and_near_its_reference(name, steps, probe_radius_mm):
    ids = seeds = np.arange(40)
    task = started(seeds, task=name, scene={"probe_radius_mm": probe_radius_mm})
    script, lengths, peak_n, path = task.demonstrator(seeds, Demos()), [], 0, []
    for now in range(600):
        _, executed, last = script(ids, now)
        step = task.step(ids, executed)
        lengths += [now + 1] * int(step.success.sum())
        peak_n = max(peak_n, step.peak_force_n.max())
        path += list(step.tip_m[ids == 0])
        if not len(ids := ids[~step.success & ~last]):
            break
    assert len(lengths) >= 38
    assert np.mean(lengths) == pytest.approx(steps, rel=0.05)
    assert peak_n < 60
    assert task.path_error_mm(0, np.array(path)) < 3


def test_diamond_counts_a_touch_only_after_contact_was_broken():
    assert slide(started(task="diamond"), CORNERS)[-1].regions[0] == 1
    steps = follow(started(task="diamond"), *[(x, y, z) for x, y in CORNERS for z in (3, -0.4, -0.4, 3)])
    assert steps[-1].success[0]


@pytest.mark.parametrize(("lift_mm", "regions"), [(0.1, 1), (0.8, 1), (1.2, 4)])
def test_diamond_needs_the_tip_a_millimetre_clear_between_touches(lift_mm, regions):
    path = [(x, y, z) for x, y in CORNERS for z in (lift_mm, -0.4, -0.4, lift_mm)]
    last = follow(started(task="diamond"), *path)[-1]
    assert (last.regions[0], last.success[0]) == (regions, regions == 4)


def test_diamonds_progress_pays_for_lifting_clear_once():
    task = started(task="diamond")
    follow(task, (20, 0, 3), *[(20, 0, -0.1)] * 3)

    def progress(z_mm):
        return sum(step.reward_terms["progress"][0] for step in follow(task, *[(20, 0, z_mm)] * 3))

    assert [progress(z_mm) for z_mm in (0.5, 1.5, 0.5, 1.5)] == pytest.approx([0.15, 0.15, 0, 0], abs=0.03)


def test_hopping_along_cross_fails():
    steps = follow(started(task="cross"), *[(x, y, z) for x, y in CROSS for z in (3, -0.4, -0.4, 3)])
    assert (steps[-1].regions[0], steps[-1].success[0], steps[-1].coverage[0]) == (4, False, 0)
    assert sum(step.reward_terms["touch"][0] for step in steps) == pytest.approx(len(CROSS))


def test_each_leg_of_cross_must_be_traced_in_its_turn():
    path = [(0, 0, 3), (0, 0, -0.4), (-20, 0, -0.4), (-20, 0, 3), (0, 0, 3), (0, 0, -0.4)]
    steps = follow(started(task="cross"), *path, *[(x, y, -0.4) for x, y in CROSS[3:]], stride_mm=2)
    assert (steps[-1].regions[0], steps[-1].success[0]) == (4, False)
    assert sum(step.reward_terms["traced"][0] for step in steps) == pytest.approx(5 * 6 / 7)


def test_cross_needs_the_centre_before_each_region():
    assert slide(started(task="cross"), CROSS)[-1].success[0]
    shortcut = slide(started(task="cross"), [(0, 0), (-20, 0), (0, 0), (20, 0), (0, 20), (0, -20)])[-1]
    assert (shortcut.regions[0], shortcut.success[0]) == (2, False)


def test_the_reward_for_cross_is_its_length_less_its_time():
    task = started(task="cross")
    follow(task, (0, 0, 3), (0, 0, -0.4))
    steps = follow(task, *[(x, y, -0.4) for x, y in CROSS[1:]])
    assert sum(step.reward_terms["progress"][0] for step in steps) == pytest.approx(0.1 * 7 * 20, rel=0.02)


def test_the_sparse_reward_is_twelve_on_success_and_nothing_else():
    steps = slide(started(task="cross", reward={"sparse": True}), CROSS)
    assert {(bool(step.success[0]), step.reward[0]) for step in steps} == {(False, 0), (True, 12)}


@pytest.mark.parametrize("name", ["contour", "diamond", "cross", "square"])
def test_the_true_state_is_near_unit_scale_and_holds_nothing_of_the_scripts_plan(name, monkeypatch):
    ids = np.arange(4)
    task = started(ids, task=name)
    script, states, actions = task.demonstrator(ids, Demos()), [], []
    for now in range(90):
        recorded, executed, _ = script(ids, now)
        states.append(task.true_state(ids))
        actions.append((recorded - task.hold(ids))[:, :2])
        task.step(ids, executed)
    states, actions = np.vstack(states).astype(float), np.vstack(actions)
    assert np.abs(states).max() < 5
    inputs = np.column_stack([states, np.ones(len(states))])
    residual = actions - inputs @ np.linalg.lstsq(inputs, actions, rcond=None)[0]
    assert residual.std() > 0.05 * actions.std()

    before = task.true_state(ids)
    monkeypatch.setattr("pacact_engine.tasks.square.situation.GRASP_MM", np.array([0.0, 0, 40]))
    monkeypatch.setattr("pacact_engine.tasks.metal_touch.task.MetalTouch.target_mm", lambda *_: 0)
    np.testing.assert_array_equal(task.true_state(ids), before)


@pytest.mark.parametrize("name", BUNDLED)
def test_the_gymnasium_view_passes_its_checker_and_matches_the_batch(name):
    env = gymnasium.make(BUNDLED[name].gym_id, scene={"image_size_px": 32})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*symmetric and normalized")  # Actions are in metres.
        check_env(env.unwrapped)
    observation, _ = env.reset(seed=3)
    np.testing.assert_equal(
        observation, {key: values[0] for key, values in started(task=name).observe(ONE).items()}
    )


def test_version_1s_checkpoints_serve_on_unless_they_rest_on_its_true_state():
    folder = DATA / "homes/0.1.0/home/jobs/b4c4b3050a6989af9dad/1"
    job = StageJob.model_validate_json((folder / "job.json").read_text())
    on_state = job.model_copy(update={"settings": job.settings | {"scene": {"observe": "true-state"}}})
    (variant,) = variants(resolve({"task": "contour", "methods": ["act"], "scene": job.settings["scene"]}))
    check_suits(Stored(job, folder), "checkpoint", "contour", variant)
    assert not Stored(job, folder).has_true_states("contour")
    with pytest.raises(SpecError, match="version 1 of contour, whose true state is not that of version 2"):
        check_suits(Stored(on_state, folder), "checkpoint", "contour", variant)


@pytest.mark.parametrize(("name", "size"), [("contour", 15), ("diamond", 16), ("cross", 19), ("square", 28)])
def test_an_import_with_version_1s_true_state_fits_no_longer(name, size):
    facts = {"inputs": {"observation.environment_state": [size]}, "action_size": BUNDLED[name].action_size}
    assert f"observation.environment_state is {size} in it" in fits(facts)[name][0]
