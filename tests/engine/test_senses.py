"""Optional observations and disturbances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacact_engine.inference import load_policy
from pacact_engine.robots.tip_history import TipHistory, history_of_episodes
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.settings import Condition, Disturbances
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.randomisation import strengths
from tests.moves import ONE, follow, started
from tests.samples import run_locally, tiny

FRONT = "observation.images.front"


def pressed(sideways_mm=0.0, **condition):
    task = started(condition=Condition(**condition))
    return follow(task, (0, 0, 3), *[(0, 0, -1)] * 4, (0, sideways_mm, -1), stride_mm=0.5)[-1]


def test_force_and_the_true_state_are_observed_only_when_asked_for():
    task = started(scene={"force": True, "observe": "true-state"})
    step = follow(task, (5, 0, -1))[-1]
    seen = task.observe(ONE)
    assert set(seen) == {"observation.state", "observation.force", "observation.environment_state"}
    assert np.linalg.norm(seen["observation.force"][0, :3]) == pytest.approx(step.force_n[0])
    np.testing.assert_allclose(20 * seen["observation.environment_state"][0, :3], [5, 0, -0.4], atol=0.5)


@given(st.floats(0.1, 12))
def test_the_history_is_the_same_at_any_pace(stride_mm):
    history, tip = TipHistory(1, 4), np.array([[0.01, 0.0, 0.0]])
    for along_mm in [*np.arange(0, 20, stride_mm), 20]:
        history.update(ONE, tip * along_mm / 10)
    np.testing.assert_allclose(1e3 * history.seen_from(ONE, 2 * tip)[0, ::3], [-0.5, -2, -3.5, -5], atol=1e-4)


def test_the_history_starts_anew_with_each_episode():
    tip = np.array([[0, 0, 0], [0.002, 0, 0], [0.05, 0, 0]])
    np.testing.assert_allclose(
        1e3 * history_of_episodes(tip, np.array([2, 1]), 2)[:, ::3], [[0, 0], [-0.5, -2], [0, 0]]
    )


def test_a_deployed_policy_holds_the_history_that_it_was_tested_with(tmp_path):
    outputs = run_locally(tiny(task="cross", methods=["act"], evaluation={"episodes": 1}), tmp_path).outputs()
    tested, policy = (
        outputs.table(outputs.rows[0], "steps"),
        load_policy(tmp_path / outputs.rows[0]["checkpoint"]),
    )
    for _ in range(2):
        task = started([1_000_000], task="cross", scene={"image_size_px": 16})
        policy.reset()
        for _ in range(30):
            step = task.step(ONE, policy.select_action({k: v[0] for k, v in task.observe(ONE).items()})[None])
        assert 1e3 * step.tip_m[0, 0] == pytest.approx(tested["x_mm"][29], abs=1e-3)


@pytest.mark.parametrize("scale", [0.5, 2])
def test_friction_is_scaled(scale):
    down, *across = np.abs(pressed(6, friction_scale=scale).wrench[0, :3])
    assert np.hypot(*across) / down == pytest.approx(0.2 * scale, rel=0.1)


def test_contact_stiffness_is_scaled():
    def newtons_per_mm_of_indent(scale):
        step = pressed(stiffness_scale=scale)
        return abs(step.wrench[0, 0]) / (6 - 1e3 * step.tip_m[0, 2])

    assert newtons_per_mm_of_indent(0.25) / newtons_per_mm_of_indent(1) == pytest.approx(0.25, rel=0.05)


def test_delays_shift_actions_and_observations_by_whole_steps():
    def run(**condition):
        task = started(condition=Condition(**condition))
        start = task.command_m.copy()
        return [(task.step(ONE, start + 0.002 * k).tip_m, task.observe(ONE)) for k in range(1, 7)]

    nominal, late_action, late_view = run(), run(action_delay_steps=2), run(observation_delay_steps=3)
    np.testing.assert_allclose(late_action[5][0], nominal[3][0], atol=1e-9)
    np.testing.assert_equal(late_view[5], (nominal[5][0], nominal[2][1]))


def test_lighting_and_noise_have_their_strength_and_repeat_with_the_seed():
    def front(**condition):
        return started(condition=Condition(**condition)).observe(ONE)[FRONT].astype(float)

    assert np.abs(front(lighting_scale=0.5) - front() / 2).max() <= 0.5
    assert (front(image_noise=8) - front()).std() == pytest.approx(8, rel=0.06)
    np.testing.assert_array_equal(front(image_noise=8), front(image_noise=8))
    for moved in (front(camera_shift_mm=5), front(camera_turn_deg=3)):
        assert 0.01 < (moved != front()).mean() < 0.6


def test_a_camera_moves_by_exactly_its_strength_and_the_episode_stays_paired():
    task = started(condition=Condition(camera_shift_mm=5, camera_turn_deg=3))
    np.testing.assert_allclose(np.linalg.norm(task.randomizer.camera_shift_m, axis=-1), 0.005)
    np.testing.assert_allclose(
        np.trace(task.randomizer.camera_turn, axis1=2, axis2=3), 1 + 2 * np.cos(np.radians(3))
    )
    np.testing.assert_array_equal(task.part_m(ONE), started().part_m(ONE))


def test_training_draws_each_strength_to_both_sides_of_nominal():
    limits = Disturbances(friction_scale=3, part_height_mm=2, action_delay_steps=2)
    drawn = {name: strengths(limits, True, name, np.arange(200)) for name in Disturbances.model_fields}
    task = started(range(200), randomise=limits.model_dump())
    np.testing.assert_allclose(1e3 * task.physics.batch.mocap_pos[:, 0, 2], drawn["part_height_mm"])
    np.testing.assert_array_equal(task.action_delays, drawn["action_delay_steps"])
    assert abs(np.corrcoef(drawn["friction_scale"], drawn["part_height_mm"])[0, 1]) < 0.2
    for name, (low, high) in {
        "friction_scale": (1 / 3, 3),
        "part_height_mm": (-2, 2),
        "action_delay_steps": (0, 2),
    }.items():
        assert (drawn[name].min(), drawn[name].max()) == pytest.approx((low, high), abs=0.1)


@pytest.mark.parametrize("name", ["contour", "square"])
def test_casting_only_the_pixels_near_what_moves_changes_none(name):
    recipe = Recipe.model_validate({"randomise": {"camera_shift_mm": 5, "camera_turn_deg": 3}})
    task, ids = make_task(name, 3, recipe, training=True), np.arange(3)
    task.reset(ids, ids)
    script = task.demonstrator(ids, recipe.demos)
    for step in range(60):
        task.step(ids, script(ids, step)[1])
        if step % 15 == 0:
            seen = task.observe(ids)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(task._cameras, "_window", lambda *_: (slice(None), slice(None)))
                np.testing.assert_equal(seen, task.observe(ids))
