import numpy as np
import pytest

from pacact_engine.algorithms.training import validation_due
from pacact_engine.analysis.episodes import summarise
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.evaluation.selection import rank
from pacact_engine.policies.controller import Controller
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.settings import Demos, Scene
from pacact_engine.spec.task_info import ForceLimits
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from tests.samples import make_policy

SEEDS = np.array([10, 11, 12, 13])


class Cast:
    """Environment 0 follows the demonstrator, 1 presses 3 mm into the disc, 2 gives NaN, and 3 blows up."""

    def __init__(self, task):
        self.config, self.task, self.now = make_policy(executed_steps=1).config, task, 0
        task.reset(np.arange(4), SEEDS)
        self.script = task.demonstrator(SEEDS, Demos())
        task.observe = lambda ids: {"ids": ids}

    def predict(self, observation, steps, turns):
        ids = observation["ids"]
        actions = self.task.command_m.copy()
        if 0 in ids:
            actions[0] = self.script(np.array([0]), self.now)[0][0]
        actions[1] += 0.1 * (self.task.part_m(np.array([1]))[0] - [0, 0, 0.003] - actions[1])
        if self.now == 20:
            actions[2] = np.nan
            self.task.physics.batch.qvel[3] = 1e12
        self.now += 1
        return actions[ids, None]


@pytest.fixture(scope="module")
def raw():
    task = make_task("contour", 4, Recipe(scene=Scene(image_size_px=16)))
    return run_protocols(
        task, TASKS["contour"], Controller(Cast(task), SEEDS), SEEDS, ["completion", "force"], 600
    )


def test_every_episode_is_kept_with_its_end_reason(raw):
    for protocol in raw.values():
        assert protocol.episodes["end_reason"].tolist() == [
            "success",
            "time-out",
            "policy fault",
            "simulator fault",
        ]
    assert raw["completion"].episodes["steps"][1:].tolist() == [600, 20, 20]
    assert raw["force"].episodes["steps"].tolist() == [300, 300, 20, 20]


def test_the_force_protocol_lifts_clear_after_success_and_keeps_reading(raw):
    until_success, whole = (one.steps["force_n"][one.steps["episode"] == 10] for one in raw.values())
    np.testing.assert_array_equal(whole[: len(until_success)], until_success)
    assert whole[len(until_success) + 3 :].max() < 0.5 < until_success[-1]
    assert raw["force"].episodes["frechet_mm"][0] == raw["completion"].episodes["frechet_mm"][0] < 2.5


def test_the_summary_counts_a_failure_as_the_horizon(raw):
    row, steps = summarise(raw["completion"], ForceLimits()), raw["completion"].steps
    took = (steps["episode"] == 10).sum()
    assert (row["mean_steps"], row["mean_steps_of_successes"]) == ((took + 3 * 600) / 4, took)
    counts = (
        "episodes successes force_safe_successes time_outs policy_faults simulator_faults episodes_over_60"
    )
    assert [row[name] for name in counts.split()] == [4, 1, 1, 1, 1, 1, 1]
    assert row["readings"] == took + 640
    assert row["readings_over_60"] == sum(force > 60 for force in steps["force_n"]) > 500


def test_checkpoints_rank_by_force_safe_success_and_then_steps():
    def row(safe, steps):
        return {"force_safe_successes": safe, "mean_steps": steps, "mean_coverage": 1}

    assert rank(row(24, 150)) > rank(row(24, 230)) > rank(row(23, 90))


def test_validations_are_evenly_spaced_and_end_with_training():
    assert [step for step in range(1, 11) if validation_due(step - 1, step, 10, 3)] == [4, 7, 10]
    assert validation_due(990, 1030, 1000, 4)
