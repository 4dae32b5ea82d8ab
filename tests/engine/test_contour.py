import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.settings import Condition
from pacact_engine.tasks.metal_touch.paths import frechet
from pacact_engine.tasks.metal_touch.scene import touch_scene
from tests.moves import ONE, follow, started

MODEL = mujoco.MjModel.from_xml_string(touch_scene(Arm()))


def arc(start_deg, end_deg, radius_mm=20.0, z_mm=-0.4):
    angles = np.radians(np.linspace(start_deg, end_deg, 90))
    return [(radius_mm * np.cos(angle), radius_mm * np.sin(angle), z_mm) for angle in angles]


def mujoco_tip(joints):
    data = mujoco.MjData(MODEL)
    data.qpos = joints
    mujoco.mj_kinematics(MODEL, data)
    return data.site("tip").xpos, data.site("tip").xmat.reshape(3, 3)


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6))
def test_forward_kinematics_equals_mujocos(joints):
    np.testing.assert_allclose(Arm().tip(np.array(joints)), mujoco_tip(joints)[0], atol=1e-12)


@given(st.floats(-0.09, 0.09), st.floats(-0.09, 0.09), st.floats(-0.01, 0.1))
def test_inverse_kinematics_reaches_the_point_with_the_probe_vertical(x, y, z):
    position, frame = mujoco_tip(Arm().joints(np.array([x, y, z])))
    np.testing.assert_allclose(position, [x, y, z], atol=1e-12)
    np.testing.assert_allclose(frame[:, [0, 2]].T, [[0, 0, -1], [1, 0, 0]], atol=1e-9)


def test_resets_fill_the_defined_ranges():
    task = started(range(300))
    part, tip = 1e3 * task.part_m(np.arange(300)), 1e3 * Arm().tip(task.physics.batch.qpos)
    assert 19 < np.abs(part[:, :2]).max() <= 20
    np.testing.assert_allclose(part[:, 2], 6)
    assert 1.9 < np.abs(tip - [0, 0, 36]).max() <= 2


def test_the_sensor_reads_a_known_load_without_the_tools_weight():
    task = started()
    hold = task.command_m.copy()
    assert task.step(ONE, hold).peak_force_n[0] < 1e-6
    task.physics.batch.xfrc_applied[0, task.physics.model.body("tool").id, :3] = [3, 4, 12]
    step = [task.step(ONE, hold) for _ in range(5)][-1]
    assert step.force_n[0] == pytest.approx(13, abs=1e-3)
    # The load acts at the tool's centre, 45 mm along it, so its 5 N across the tool give the torque.
    assert np.linalg.norm(step.wrench[0, 3:]) == pytest.approx(5 * 0.045, rel=0.01)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_contact_stiffness_is_as_defined_and_the_rim_is_softer(seed):
    def force_n(x_mm, top_mm):
        pressed = (x_mm, 0, top_mm - 1)
        return follow(started([seed]), (x_mm, 0, 5), *[pressed] * 5)[-1].force_n[0]

    assert 20 <= force_n(10, 0) <= 35
    assert 1 < force_n(27, 2) < 0.7 * force_n(10, 0)


def test_the_peak_sees_force_that_the_reading_misses():
    task = started()
    follow(task, (0, 0, -2))
    step = follow(task, (0, 0, 3), stride_mm=10)[0]
    assert step.force_n[0] < 0.5 < 30 < step.peak_force_n[0]
    assert step.reward_terms["force"][0] == pytest.approx(-0.02 * (step.peak_force_n[0] - 30))


def test_tracing_the_arc_succeeds_and_earns_its_length_in_progress():
    steps = follow(started(), (20, 0, 3), *arc(0, 270))
    assert steps[-1].success[0]
    sliding = [step for step in steps if step.regions[0]][1:]
    assert sum(step.reward_terms["progress"][0] for step in sliding) == pytest.approx(0.1 * 94.2, rel=0.02)


def test_hopping_between_regions_fails():
    corners = [(20, 0), (0, 20), (-20, 0), (0, -20)]
    last = follow(started(), *[(x, y, z) for x, y in corners for z in (3, -0.4, -0.4, 3)])[-1]
    assert (last.regions[0], last.success[0]) == (4, False)
    assert last.coverage[0] < 0.1


@pytest.mark.parametrize(
    ("path", "regions"),
    [(arc(270, 20), 0), (arc(0, 270, radius_mm=17.5), 0), (arc(0, 270, z_mm=0.2), 0), (arc(0, -270), 2)],
    ids=["backwards", "inside the tolerance", "in the air", "wrong way round"],
)
def test_only_the_next_region_counts_and_only_in_contact(path, regions):
    last = follow(started(), (*path[0][:2], 3), *path)[-1]
    assert (last.regions[0], last.success[0]) == (regions, False)


HOPS = [(x, y, z) for x, y in [(20, 0), (0, 20), (-20, 0), (0, -20)] for z in (3, -0.4, -0.4, 3)]


@pytest.mark.parametrize(
    "path",
    [
        [*HOPS, *arc(270, 0)],
        [*HOPS, *arc(270, 360, z_mm=3), *arc(0, 270)],
        [*HOPS, *arc(270, 0, z_mm=3), *arc(0, 270)],
        [(*arc(15, 15)[0][:2], 3), *arc(15, 360), *arc(0, 270)],
        [(20, 0, 3), *arc(0, 80), *arc(80, 100, z_mm=1), *arc(100, 360), *arc(0, 270)],
    ],
    ids=["backwards", "second lap", "second pass", "first region on the next lap", "second on the next lap"],
)
def test_the_arc_counts_only_forwards_and_on_the_first_lap(path):
    steps = follow(started(), *path, stride_mm=3)
    assert not any(step.success[0] for step in steps)
    assert steps[-1].coverage[0] < 0.4


@pytest.mark.parametrize(("gap_deg", "success"), [(15, True), (35, False)])
def test_a_tenth_of_the_arc_may_be_missed_and_a_late_landing_mended(gap_deg, success):
    late = [(*arc(40, 40)[0][:2], 3), *arc(40, 0)[::5], *arc(0, 120)[::3]]
    gap = [*arc(120, 120 + gap_deg, z_mm=0.5)[::89], *arc(120 + gap_deg, 272)]
    steps = follow(started(), *late, *gap)
    assert steps[-1].success[0] == success
    assert steps[-1].coverage[0] == pytest.approx(1 - gap_deg / 270, abs=0.03)
    assert sum(step.reward_terms["traced"][0] for step in steps) == pytest.approx(5 * steps[-1].coverage[0])


def test_running_on_round_the_circle_meets_no_jump_in_progress():
    steps = follow(started(), (20, 0, 3), (20, 0, -0.4), *arc(0, 200, z_mm=1), *arc(200, 400, z_mm=1))
    assert min(step.reward_terms["progress"][0] for step in steps) > -0.1


def test_the_policy_sees_neither_force_nor_the_parts_position():
    task = started([1, 2])
    for _ in range(10):
        task.step(np.arange(2), np.array([[0, 0, 0.03]] * 2))
    seen = task.observe(np.arange(2))
    assert set(seen) == {"observation.state", "observation.images.front", "observation.images.wrist"}
    np.testing.assert_allclose(seen.pop("observation.state"), task.physics.batch.qpos[[0, 0]], atol=1e-6)
    assert all((images[0] != images[1]).any() for images in seen.values())


def test_the_front_camera_shows_the_disc_where_a_pinhole_camera_would():
    task = started([5])
    image = task.observe(ONE)["observation.images.front"][0]
    data = mujoco.MjData(MODEL)
    mujoco.mj_forward(MODEL, data)
    camera = data.camera("front")
    x, y, z = camera.xmat.reshape(3, 3).T @ (task.part_m(ONE)[0] - camera.xpos)
    focal_px = 16 / np.tan(np.radians(MODEL.camera("front").fovy[0]) / 2)
    centre = np.argwhere((image > 180).all(axis=-1)).mean(axis=0) + 0.5
    np.testing.assert_allclose(centre, [16 + focal_px * y / z, 16 - focal_px * x / z], atol=0.6)


def test_an_episode_depends_on_its_seed_and_not_on_its_batch():
    alone, together = started([7]), started([1, 7, 2])
    target = alone.part_m(ONE) + np.array([0.01, 0, -0.001])
    for _ in range(5):
        one, many = alone.step(ONE, target), together.step(np.arange(3), np.repeat(target, 3, axis=0))
    assert one.force_n[0] == many.force_n[1] > 0


def test_a_condition_moves_the_part():
    nominal, changed = started(), started(condition=Condition(position_range_mm=40, part_height_mm=2))
    np.testing.assert_allclose(changed.part_m(ONE), nominal.part_m(ONE) * [2, 2, 1] + [0, 0, 0.002])


def test_an_unstable_simulation_is_a_fault_of_that_episode_alone():
    task = started([1, 2])
    task.physics.batch.qvel[0] = 1e12
    assert task.step(np.arange(2), task.command_m.copy()).fault.tolist() == [True, False]
    task.reset(ONE, ONE)
    assert not task.step(ONE, task.command_m[:1]).fault[0]


def test_frechet_distance_respects_order():
    path = np.array([[0.0, 0], [1, 0], [2, 0]])
    assert frechet(path, path + np.array([0, 3])) == 3
    assert frechet(path, path[::-1]) == 2
    assert frechet(path, np.array([[0.0, 0], [2, 0]])) == 1
