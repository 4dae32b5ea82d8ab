"""Gymnasium environments as tasks, and the wrappers around any task."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from pacact_engine.algorithms.collector import Collector
from pacact_engine.analysis.episodes import summarise
from pacact_engine.core.errors import PacactError
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.settings import Condition, Demos, Disturbances
from pacact_engine.spec.task_info import gym_task
from pacact_engine.tasks.base import Setup
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.gym_task import GymTask
from pacact_engine.tasks.rollout import Replay

IDS = np.arange(2)
INFO = gym_task(
    title="Own",
    summary="",
    implementation="own:Own",
    control_hz=10,
    horizon=50,
    inputs={},
    action_size=1,
    action="",
)


def adapted(make, info=INFO, **methods):
    methods = {name: staticmethod(method) for name, method in (methods | {"make": make}).items()}
    return type("Own", (GymTask,), methods)(Setup(2, info, Recipe(), Disturbances(), False))


class Elbow(gymnasium.Env):
    """Declares actions from -1 to 1, and succeeds at an angle of 1.16. It falls over below -0.5."""

    action_space = observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self, names_failure=True):
        self.names_failure = names_failure

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        success = action[0] > 1.15
        info = {"is_success": success} if success or self.names_failure else {"angle": action[0]}
        return action, 1.0, bool(action[0] < -0.5), False, info


def play(task, *actions):
    driver = Replay(np.tile(np.array(actions)[:, None, None], (1, 50, 1)))
    return run_protocols(task, INFO, driver, IDS, ["completion"], 50)["completion"]


def test_the_adapter_plays_an_environment_as_gymnasium_does():
    task = adapted(lambda: gymnasium.make("CartPole-v1"), succeeded=lambda env, info: False)
    env = gymnasium.make("CartPole-v1")
    task.reset(IDS, np.array([3, 4]))
    env.reset(seed=4)
    terminated = False
    while not terminated:
        step = task.step(IDS[1:], np.array([[0.2, 0.3]]))
        observation, reward, terminated, *_ = env.step(1)
        np.testing.assert_array_equal(task.observe(IDS)["observation.state"][1], observation)
        assert (step.reward[0], step.terminated[0], step.clipped[0]) == (reward, terminated, False)


def test_an_adapted_environment_with_cameras_resumes_exactly():
    import pacact_engine.gym  # noqa: F401 (registers the environments)

    first, second = (
        adapted(lambda: gymnasium.make("PacAct/Contour-v0", scene={"image_size_px": 16})) for _ in range(2)
    )
    first.reset(IDS, IDS + 5)
    for step in range(4):
        first.step(IDS, np.full((2, 3), 0.02 + 0.002 * step))
    second.load_state_dict(first.state_dict())
    assert first.observe(IDS)["observation.images.front"].shape == (2, 16, 16, 3)
    np.testing.assert_equal(second.observe(IDS), first.observe(IDS))


def test_a_demonstrated_action_outside_the_limits_is_an_error_that_names_the_way_out():
    task = adapted(Elbow, demonstrate=lambda env, observation: np.array([1.16]))
    task.reset(IDS, IDS)
    with pytest.raises(
        PacactError, match=r"gave 1\.16 for action 0, outside its limits of -1 to 1.*action_limits"
    ):
        task.demonstrator(IDS, Demos())(IDS, 0)


def test_clipped_steps_are_counted_and_true_limits_let_the_action_through():
    assert summarise(play(adapted(Elbow), 1.16, 0.5), INFO.force_limits)["clipped_steps"] == 50
    widened = play(adapted(Elbow, action_limits=lambda env: (-np.inf, np.inf)), 1.16, 0.5)
    assert widened.episodes["success"].tolist() == [True, False]
    assert widened.episodes["clipped_steps"].tolist() == [0, 0]


def test_an_episode_that_terminates_ends_there_with_value_zero_and_is_no_time_out():
    raw = play(adapted(Elbow), -0.9, 0.5)
    assert raw.episodes["end_reason"].tolist() == ["terminated", "time-out"]
    assert (raw.episodes["steps"].tolist(), raw.episodes["counted_steps"].tolist()) == ([1, 50], [50, 50])

    collector = Collector(adapted(Elbow), INFO, 2, 50, 50, np.random.default_rng(0))
    collector.state_dict()["time_limit"][:] = 50
    outcomes = collector.collect(lambda observation: np.tile([[[-0.9]], [[0.5]]], (1, 4, 1)), 2).outcomes
    assert (outcomes.executed.tolist(), outcomes.terminal.tolist()) == ([[1, 4]] * 2, [[True, False]] * 2)


def test_a_test_stores_only_what_the_task_gives_and_its_declared_signals():
    info = replace(INFO, signals={"angle": "rad"})
    task = adapted(
        lambda: Elbow(False), info, succeeded=lambda env, info: False, part_position_m=lambda env: [1, 2, 3]
    )
    raw = play(task, 0.25, 0.5)
    assert set(raw.steps) == {"episode", "step", "angle", "action_0", "reward", "clipped"}
    assert (raw.steps["angle"][0], raw.steps["action_0"][-1], raw.episodes["part_y_mm"][0]) == (
        0.25,
        0.5,
        2000,
    )
    assert "part_x_mm" not in play(adapted(Elbow), 0, 0).episodes


def test_an_environment_that_never_names_success_is_refused_unless_its_script_shows_that_it_does():
    with pytest.raises(PacactError, match=r"neither is_success nor success, only \['angle'\].*`succeeded`"):
        play(adapted(lambda: Elbow(False)), 0, 0)
    scripted = adapted(lambda: Elbow(False), demonstrate=lambda env, observation: np.array([1.16]))
    assert not play(scripted, 0, 0).episodes["success"].any()


@pytest.mark.parametrize(
    ("nesting", "names"),
    [
        (lambda a, b: {"a": {"rgb": a}, "b": {"rgb": b}}, ["a.rgb", "b.rgb"]),
        (lambda a, b: {"a/rgb": a, "b/rgb": b}, ["a/rgb", "b/rgb"]),
        (lambda a, b: {"pixels": {"left": a, "top": b}}, ["left", "top"]),
    ],
)
def test_two_cameras_stay_two_images(nesting, names):
    def as_space(tree):
        return (
            spaces.Dict({key: as_space(value) for key, value in tree.items()})
            if isinstance(tree, dict)
            else tree
        )

    images = [np.full((4, 4, 3), value, np.uint8) for value in (1, 2)]
    env = Elbow()
    env.observation_space = as_space(nesting(*[spaces.Box(0, 255, (4, 4, 3), np.uint8)] * 2))
    env.reset = lambda seed: (nesting(*images), {})
    task = adapted(lambda: env)
    task.reset(IDS, IDS)
    expected = {
        f"observation.images.{name}": np.stack([image] * 2) for name, image in zip(names, images, strict=True)
    }
    np.testing.assert_equal(task.observe(IDS), expected)


def toy_episode(observation_steps=1, **condition):
    task = make_task("toy-camera", 2, Recipe(), Condition(**condition), memory=(0, observation_steps))
    task.reset(IDS, IDS)
    observations = [task.observe(IDS)]
    for speed in (0.1, 0.2, 0.3, 0.4):
        task.step(IDS, np.full((2, 2), speed))
        observations.append(task.observe(IDS))
    return observations


def test_delays_lighting_and_noise_wrap_a_task_that_knows_nothing_of_them():
    def positions(**condition):
        return [round(100 * float(seen["observation.state"][0, 0])) for seen in toy_episode(**condition)]

    assert positions() == [0, 1, 3, 6, 10]
    assert positions(observation_delay_steps=2) == [0, 0, 0, 1, 3]
    assert positions(action_delay_steps=2) == [0, 1, 2, 3, 5]
    nominal, dark, noisy = (
        toy_episode(**condition)[-1]["observation.images.top"].astype(float)
        for condition in ({}, {"lighting_scale": 0.5}, {"image_noise": 8})
    )
    assert np.abs(dark - nominal / 2).max() <= 0.5
    assert (noisy - nominal).std() == pytest.approx(8, rel=0.1)


def test_past_frames_are_what_was_shown_then_and_at_first_the_start():
    single, stacked = toy_episode(image_noise=8), toy_episode(3, image_noise=8)
    for now, observation in enumerate(stacked):
        for age, suffix in enumerate(("", ".past1", ".past2")):
            np.testing.assert_equal(
                {key: observation[key + suffix] for key in single[0]}, single[max(now - age, 0)]
            )
