import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pacact_engine.core.errors import SpecError
from pacact_engine.inference import load_policy
from pacact_engine.policies.playback import play_back
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.square.geometry import ARM
from pacact_engine.tasks.square.scene import square_scene
from pacact_engine.tasks.square.situation import Situation
from tests.moves import ONE, started
from tests.samples import run_locally, tiny

MODEL = mujoco.MjModel.from_xml_string(square_scene())
HOLD = np.array([[0, 0, 0, 0, 0, 0, -1.0]])


def square(seeds=(3,), **settings):
    return started(seeds, task="square", scene={"observe": "true-state"}, **settings)


def test_the_demonstrator_succeeds_and_earns_its_progress():
    ids = seeds = np.arange(60)
    task = square(seeds)
    script, lengths, progress = task.demonstrator(seeds, Demos()), [], np.zeros(len(seeds))
    start_mm = task.situation(ids).remaining_mm
    for now in range(400):
        step = task.step(ids, script(ids, now)[1])
        progress[ids] += step.reward_terms["progress"]
        lengths += [now + 1] * int(step.success.sum())
        assert (step.regions[step.success] == 4).all()
        if not len(ids := ids[~step.success]):
            break
    assert len(lengths) >= 57
    assert np.median(lengths) == pytest.approx(97, rel=0.1)
    assert np.median(progress / start_mm) == pytest.approx(0.1)


@pytest.mark.parametrize("retreats", [False, True], ids=["script", "retreat after success"])
def test_the_nut_is_lowered_to_the_table_before_it_is_let_go(retreats):
    ids = np.arange(8)
    task = square(ids)
    script, done, peak_n = task.demonstrator(ids, Demos()), np.zeros(len(ids), bool), 0
    dropped_from_mm = np.full(len(ids), np.nan)
    for now in range(170):
        actions, before = script(ids, now)[1], task.situation(ids)
        if retreats:
            actions[done] = task.retreat(ids)[done]
        lets_go = before.threaded & (actions[:, 6] < 0) & np.isnan(dropped_from_mm)
        dropped_from_mm[lets_go] = before.nut_mm[lets_go, 2] - 10
        step = task.step(ids, actions)
        done |= step.success
        peak_n = max(peak_n, step.peak_force_n.max())
    assert done.all()
    assert dropped_from_mm.max() < 5
    assert peak_n < 100


def test_the_nut_starts_in_its_zone_at_any_yaw_and_lies_still():
    ids = np.arange(200)
    task = square(ids)
    before = task.situation(ids)
    np.testing.assert_allclose(
        [before.nut_mm.min(0), before.nut_mm.max(0)], [[-115, 110, 10], [-110, 225, 10]], atol=2
    )
    assert np.histogram(before.nut_yaw, 4, (-np.pi, np.pi))[0].min() > 35
    for _ in range(10):
        step = task.step(ids, np.repeat(HOLD, len(ids), 0))
    np.testing.assert_allclose(task.situation(ids).nut_mm, before.nut_mm, atol=0.2)
    assert step.peak_force_n.max() < 0.05


def test_the_scene_has_robosuites_dimensions():
    data = mujoco.MjData(MODEL)
    data.qpos[:6], data.qpos[8:] = ARM.joints(np.array([0.0, 0.1, 0.25])), [-0.2, 0.3, 0.5, 1, 0, 0, 0]
    mujoco.mj_forward(MODEL, data)

    def reach_mm(origin, direction):
        return 1e3 * mujoco.mj_ray(
            MODEL, data, origin, direction, np.uint8([1, 0, 0, 0, 0, 0]), True, -1, np.int32([0])
        )

    nut = np.array([-0.2, 0.3, 0.5])
    assert [reach_mm(nut, way) for way in ([1, 0, 0], [0, -1, 0])] == pytest.approx([45.5 / 2] * 2)
    assert 100 - reach_mm(nut + np.array([0, 0.1, 0]), [0, -1, 0]) == pytest.approx(87.5 / 2)
    assert 100 - reach_mm(nut + np.array([0.1, 0, 0]), [-1, 0, 0]) == pytest.approx(54 + 50.5 / 2)
    assert 100 - reach_mm(nut + np.array([0.06, 0.1, 0]), [0, -1, 0]) == pytest.approx(31.75 / 2)
    assert 200 - reach_mm([0.2455, 0.1, 0.2], [0, 0, -1]) == pytest.approx(130)
    assert reach_mm([0.3, 0.1, 0.1], [-1, 0, 0]) == pytest.approx(70 - 16)


@given(st.tuples(*[st.floats(-1, 1)] * 6))
def test_inverse_kinematics_agrees_with_mujoco(draw):
    pose = np.array([0.05, 0.15, 0.12, 0, 0, 0]) + np.array(draw) * [0.2, 0.05, 0.1, 0.2, 0.2, 3]
    data = mujoco.MjData(MODEL)
    data.qpos[:6] = ARM.joints_for_pose(pose[None], np.zeros((1, 6)))[0]
    mujoco.mj_kinematics(MODEL, data)
    flange = data.body("flange")
    frame = flange.xmat.reshape(3, 3)
    np.testing.assert_allclose(flange.xpos + 0.16 * frame[:, 0], pose[:3], atol=1e-9)
    np.testing.assert_allclose(ARM.tip(data.qpos), pose[:3], atol=1e-9)
    turn = Rotation.from_euler("XYZ", pose[3:]).as_matrix()
    np.testing.assert_allclose([frame[:, 0], frame[:, 1]], [-turn[:, 2], turn[:, 1]], atol=1e-7)


def test_actions_add_up_to_the_pose():
    task = square()
    start = task.situation(ONE).tip_mm
    for action in [[0.002, 0.001, -0.003, 0, 0, 0.05, 1]] * 10 + [[0, 0, 0, 0, 0, 0, 1]] * 10:
        task.step(ONE, np.array([action]))
    now = task.situation(ONE)
    np.testing.assert_allclose(now.tip_mm - start, [[20, 10, -30]], atol=0.05)
    assert (ARM.heading(now.qpos)[0], now.opening_mm[0]) == pytest.approx((0.5, 0), abs=0.01)


@pytest.mark.parametrize(
    ("nut_mm", "gripper_mm", "success"),
    [
        ((259, 71, 49), (0, 0, 43), True),
        ((261, 100, 10), (0, 0, 43), False),
        ((230, 131, 10), (0, 0, 43), False),
        ((230, 100, 51), (0, 0, 43), False),
        ((230, 100, 10), (0, 0, 41), False),
    ],
)
def test_success_is_robosuites_rule(nut_mm, gripper_mm, success):
    qpos = [*ARM.joints(1e-3 * np.add(nut_mm, gripper_mm)), 0.04, 0.04, *1e-3 * np.array(nut_mm), 1, 0, 0, 0]
    assert Situation(np.array([qpos]), np.array([[230, 100, 130]])).success[0] == success


def test_a_faster_pace_adds_up_the_increments_and_samples_the_grip():
    actions = torch.tensor([[[1.0, -1], [2, -1], [3, -1], [4, 1]]])
    assert play_back(actions, torch.tensor([[2.0]]), 2, (True, False)).tolist() == [[[3, -1], [7, 1]]]


def test_a_setting_that_square_does_not_read_is_refused_and_the_paper_has_its_own_sigma():
    with pytest.raises(SpecError, match=r"scene.probe_radius_mm: has no effect on this task"):
        resolve({"task": "square", "sweep": {"scene.probe_radius_mm": [1.5, 2.5]}})
    assert resolve({"task": "square", "preset": "paper"}).posttrain.log_sigma == -3


def test_every_stage_runs_and_the_policy_loads(tmp_path):
    teaching = {"steps": 100, "environments": 2, "teacher_updates": 5}
    run = run_locally(tiny(task="square", methods=["pac-act-plus"], teaching=teaching), tmp_path)
    row = run.outputs().rows[-1]
    assert (row["readings"], row["mean_frechet_mm"]) == (600, None)
    assert "loose_yaw_rad" in run.outputs().table(row, "steps")
    seen = started(task="square", scene={"image_size_px": 16}).observe(ONE)
    assert load_policy(tmp_path / row["checkpoint"]).predict_chunk(
        {k: v[0] for k, v in seen.items()}
    ).shape == (4, 7)
