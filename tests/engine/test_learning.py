"""Every learner learns, on a toy task that takes seconds."""

import numpy as np
import pytest
import torch

from pacact_engine.algorithms.ppo import update
from pacact_engine.algorithms.training import Iteration, Trainer, train
from pacact_engine.data.dataset import Dataset
from pacact_engine.inference import load_policy
from pacact_engine.policies.checkpoint import read_input_policy
from pacact_engine.spec.catalog import POLICIES
from tests.samples import run_locally, toy, training_of

PPO = {
    "steps": 6000,
    "environments": 32,
    "minibatch": 64,
    "epochs": 4,
    "log_sigma": -0.5,
    "actor_learning_rate": 5e-3,
    "gae_lambda": 0,
    "gamma": 0.5,
    "clip": 0.4,
    "beta1": 0,
    "head_rate_factor": 1,
    "critic_learning_rate": 3e-3,
    "beta2": 0,
}
TWENTY = {"validation": {"episodes": 20}, "evaluation": {"episodes": 20}}


def successes(run):
    return {row["variant"]: row["successes"] for row in run.outputs().rows}


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_overfits_a_few_demonstrations(tmp_path, policy):
    without_failures = {"failures": {"episodes": 0}} if POLICIES[policy].failure_reads else {}
    settings = {
        "demos": {"episodes": 4},
        "pretrain": {"updates": 200, "learning_rate": 1e-2},
        **without_failures,
    }
    run = run_locally(toy(methods=[policy], **settings), tmp_path)
    outputs = run.outputs()
    demos = Dataset(outputs.folders[run.plan.runs[0].jobs["collect"]] / "dataset")
    trained = read_input_policy(tmp_path / outputs.rows[0]["checkpoint"])
    predicted = trained.predict({key: demos.column(key) for key in trained.config.inputs}, 1)[:, 0]
    actions = demos.column("action")
    assert np.abs(predicted - actions).mean() < 0.15 * np.abs(actions - actions.mean(axis=0)).mean()


def test_a_policy_learns_from_its_camera_and_from_past_frames(tmp_path):
    settings = {"demos": {"episodes": 48}, "pretrain": {"updates": 200, "learning_rate": 5e-3}}
    raw = toy(task="toy-camera", methods=["act"], act={"observation_steps": 2}, **settings, **TWENTY)
    run = run_locally(raw, tmp_path)
    assert successes(run)["act"] >= 16
    assert (
        "observation.images.top.past1"
        in load_policy(tmp_path / run.outputs().rows[0]["checkpoint"]).config.inputs
    )


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    return run_locally(
        toy(methods=["act"], pretrain={"updates": 1}, **TWENTY), tmp_path_factory.mktemp("untrained")
    )


def post_trained(untrained, folder, method, **settings):
    raw = toy(methods=["act", method], pretrain={"updates": 1}, **TWENTY, **settings)
    return run_locally(raw, folder, [untrained.folder])


def test_ppo_solves_the_task_from_a_policy_that_cannot(untrained, tmp_path):
    counts = successes(post_trained(untrained, tmp_path, "pac-act", posttrain=PPO))
    assert counts["act"] <= 2
    assert counts["pac-act"] >= 18


def test_ppo_fails_it_with_its_advantages_negated(untrained, tmp_path, monkeypatch):
    loss = update.actor_loss
    monkeypatch.setattr(
        update,
        "actor_loss",
        lambda ratio, advantages, *more, **named: loss(ratio, -advantages, *more, **named),
    )
    run = post_trained(untrained, tmp_path, "pac-act", posttrain=PPO)
    curves = run.outputs().curves(run.plan.runs[1].checkpoint_job)
    assert curves["validation/success"].values[-1] == 0
    assert curves["reward/approach"].values[-1] < curves["reward/approach"].values[0] - 0.05


def test_dagger_teaches_a_policy_that_cannot_and_its_steps_are_the_teachers(untrained, tmp_path):
    teaching = {"steps": 2000, "environments": 16, "teacher_updates": 400, "epochs": 4, "learning_rate": 1e-2}
    run = post_trained(untrained, tmp_path, "dagger", teaching=teaching)
    outputs = run.outputs()
    taught = outputs.results[run.plan.runs[1].jobs["teach"]]
    assert taught["validation"]["successes"] >= 18
    assert outputs.rows[1]["teacher_steps"] == outputs.rows[1]["environment_steps"] >= 2000


@pytest.mark.parametrize(
    ("state_critic", "steps"), [(True, 6000), pytest.param(False, 10_000, marks=pytest.mark.slow)]
)
def test_pac_act_plus_solves_the_task_from_reward_alone(untrained, tmp_path, state_critic, steps):
    shared = {key: PPO[key] for key in ("environments", "epochs", "log_sigma", "gamma")}
    run = post_trained(
        untrained,
        tmp_path,
        "pac-act-plus",
        teaching={"steps": 0},
        posttrain=shared
        | {"steps": steps, "rollout_chunks": 4, "minibatch": 32, "actor_learning_rate": 2e-4},
        plus={"state_critic": state_critic, "critic_updates": 20, "noise_factor": 1},
    )
    start, trained = run.outputs().rows
    assert start["successes"] <= 2
    assert trained["successes"] >= 18
    assert trained["teacher_steps"] == 0


class Scripted(Trainer):
    """Goes through given sets of weights, one in each iteration."""

    def __init__(self, training, weights):
        super().__init__(training)
        self.policy, self.weights, self.parts = training.start, weights, {}
        self.budget = self.validations = len(weights)

    def iterate(self, done):
        self.policy.model.load_state_dict(self.weights[done])
        return Iteration(1, {})


def test_the_best_checkpoint_is_kept_when_later_ones_are_worse(untrained, tmp_path):
    trained = run_locally(toy(methods=["act"], pretrain={"updates": 150}), tmp_path / "good")
    good = read_input_policy(trained.folder / trained.outputs().rows[0]["checkpoint"])
    right = {name: value.clone() for name, value in good.model.state_dict().items()}
    backwards = right | {name: -right[name] for name in ("action_head.weight", "action_head.bias")}
    halved = right | {name: right[name] / 1.6 for name in ("action_head.weight", "action_head.bias")}
    good.model.load_state_dict(backwards)

    result = train(
        Scripted(training_of(good, toy(**TWENTY), tmp_path), [halved, right, halved, backwards]), None
    )
    assert (result["chosen_step"], result["validation"]["successes"]) == (2, 20)
    torch.testing.assert_close(read_input_policy(tmp_path / "policy").model.state_dict(), right)
