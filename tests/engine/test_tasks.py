import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import pacact_engine.gym  # noqa: F401
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.tasks import BUNDLED
from tests.moves import ONE, follow, started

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
