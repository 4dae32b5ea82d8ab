import math
from copy import deepcopy

import numpy as np
import pytest
import torch

from pacact_engine.algorithms.collector import Collector
from pacact_engine.algorithms.optimiser import DivergenceError, Optimiser
from pacact_engine.algorithms.ppo.advantages import chunk_advantages
from pacact_engine.algorithms.ppo.losses import actor_loss, chunk_entropy, chunk_log_probability, drift
from pacact_engine.algorithms.ppo.trainer import PacAct
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.playback import play_back
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Step
from tests.samples import make_policy, random_observation, training_of

SETTINGS = {"chunk_steps": 4, "minibatch": 8, "actor_learning_rate": 1e-4, "environments": 4, "horizon": 14}


def trainer(act, **changes):
    raw = {"task": "contour", "scene": {"image_size_px": 32}, "posttrain": SETTINGS | changes}
    return PacAct(training_of(act, raw | {"methods": ["pac-act"]}))


def advantages(rewards, values, next_values, executed=(2, 2), terminal=(0, 0), ended=(0, 0)):
    """Two decisions of one environment, with gamma 0.5 and lambda 0.8."""
    numbers = (np.array(one, float)[:, None] for one in (rewards, values, next_values, executed))
    flags = (np.array(one, bool)[:, None] for one in (terminal, ended))
    return chunk_advantages(*numbers, *flags, gamma=0.5, gae_lambda=0.8)[:, 0].tolist()


def test_the_discount_between_decisions_is_gamma_to_the_c():
    # Residuals: 1 + 0.25 * 4 - 1 = 1, and 2 + 0.25 * 16 - 4 = 2. Then 1 + 0.25 * 0.8 * 2.
    assert advantages([1, 2], [1, 4], [4, 16]) == pytest.approx([1.4, 2])


def test_success_ends_with_value_zero():
    assert advantages([1, 2], [3, 4], [100, 16], terminal=(1, 0), ended=(1, 0)) == pytest.approx([-2, 2])


def test_a_time_out_bootstraps_and_cuts_the_trace():
    assert advantages([1, 2], [1, 4], [12, 16], ended=(1, 0)) == pytest.approx([3, 2])


def test_a_time_out_inside_a_chunk_discounts_by_the_steps_that_ran():
    assert advantages([1, 2], [1, 4], [12, 16], executed=(1, 2), ended=(1, 0)) == pytest.approx([6, 2])


def test_log_probability_and_entropy_sum_over_c_times_d():
    actions, mean, log_sigma = torch.randn(5, 4, 3), torch.randn(5, 4, 3), torch.randn(4, 3)
    gaussian = torch.distributions.MultivariateNormal(
        mean.flatten(1), scale_tril=log_sigma.exp().flatten().diag()
    )
    torch.testing.assert_close(
        chunk_log_probability(actions, mean, log_sigma), gaussian.log_prob(actions.flatten(1))
    )
    torch.testing.assert_close(chunk_entropy(log_sigma), gaussian.entropy()[0])


def test_the_actors_loss_by_hand():
    log_ratio = torch.tensor([2.0, 0.5, 1.1]).log()
    loss = actor_loss(
        log_ratio, torch.tensor([1.0, -1, 2]), torch.tensor(10.0), clip=0.2, beta1=3, entropy_weight=0.01
    )
    surrogate, kl = (1.2 - 0.8 + 2.2) / 3, (0.6 - math.log(1.1)) / 3
    assert [float(value) for value in loss] == pytest.approx([-surrogate + 3 * kl - 0.1, kl, 2 / 3])


def test_the_empirical_kl_estimates_the_true_one():
    torch.manual_seed(0)
    actions, log_sigma = torch.randn(100_000, 2, 1), torch.zeros(2, 1)
    new, old = (chunk_log_probability(actions, torch.tensor(mean), log_sigma) for mean in (0.3, 0.0))
    loss = actor_loss(new - old, torch.zeros(()), torch.zeros(()), clip=0.2, beta1=1, entropy_weight=0)
    assert float(loss.kl) == pytest.approx(2 * 0.3**2 / 2, rel=0.03)


def test_drift_sums_or_averages_the_squares():
    mean, baseline = torch.tensor([[[1.0, 2], [3, 0]]]), torch.zeros(1, 2, 2)
    assert (float(drift(mean, baseline, "sum")), float(drift(mean, baseline, "mean"))) == (14, 3.5)


def test_an_optimiser_steps_like_torchs_adamw_and_refuses_nan():
    ours = torch.nn.Linear(3, 2)
    theirs, inputs = deepcopy(ours), torch.randn(5, 3)
    learner = Optimiser(ours, 0.01, max_grad_norm=1e6, weight_decay=0.1, rate_factors={"bias": 5})
    groups = [{"params": [theirs.weight]}, {"params": [theirs.bias], "lr": 0.05}]
    optimiser = torch.optim.AdamW(groups, 0.01, weight_decay=0.1)
    for _ in range(3):
        learner.step(ours(inputs).square().sum())
        optimiser.zero_grad()
        theirs(inputs).square().sum().backward()
        optimiser.step()
    with pytest.raises(DivergenceError):
        learner.step(ours(inputs).sum() * math.nan)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_first_actor_output_equals_acts_and_sigma_is_in_millimetres():
    act = make_policy(dropout=0.3)
    actor, observation = trainer(act).ppo.actor, random_observation(act, 5)
    mean = actor(act.inputs(observation))[0].detach()
    torch.testing.assert_close(mean, act.model(act.inputs(observation), torch.zeros(5, 4))[:, :4])
    assert not [name for name in actor.state_dict() if "vae" in name]
    spread = act.physical(mean + actor.log_sigma.detach().exp(), observation) - act.physical(
        mean, observation
    )
    expected = [0.8, 0.8, 0.15]
    np.testing.assert_allclose(1e3 * spread, np.broadcast_to(expected, spread.shape), rtol=1e-4)


def test_the_critic_is_an_independent_copy_of_the_encoders():
    act = make_policy()
    method, inputs = trainer(act).ppo, act.inputs(random_observation(act, 2))
    torch.testing.assert_close(method.critic.encode(inputs), act.model.encode(inputs))
    assert not [name for name in method.critic.state_dict() if "decoder" in name]
    assert [tuple(layer.weight.shape) for layer in method.critic.value_head[:5:2]] == [
        (256, 16),
        (256, 256),
        (1, 256),
    ]
    networks = act.model, method.actor, method.critic, method.baseline
    addresses = [
        parameter.data_ptr()
        for network in networks
        for parameter in network.parameters()
        if parameter.numel()
    ]
    assert len(set(addresses)) == len(addresses)


@pytest.fixture
def training():
    act = make_policy(size_px=32, dropout=0.3)
    for parameter in act.model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    built = trainer(act)
    return built.ppo, built.collector, built.training.rng


def changed(network, before):
    return {name for name, value in network.state_dict().items() if not torch.equal(value, before[name])}


def test_the_first_ratio_is_one_everything_learns_and_the_baseline_never_moves(training):
    method, collector, rng = training
    actor, critic, baseline = (
        deepcopy(one.state_dict()) for one in (method.actor, method.critic, method.baseline)
    )
    for _ in range(2):
        metrics = method.update(method.collect(collector, 4), rng, 1.0, lambda: None)
        assert metrics["ppo/first_log_ratio"] < 1e-3
    assert metrics["ppo/kl"] > 0
    assert metrics["reward/beta2"] < 0
    assert changed(method.baseline, baseline) == set()
    # The latent and the decoder's input are zeros, so the weights that multiply them have nothing to learn.
    idle = {
        "model.encoder_latent_input_proj.weight",
        "model.decoder.layers.0.norm1.weight",
    }
    assert set(actor) - changed(method.actor, actor) == idle
    assert set(critic) - changed(method.critic, critic) == {"encoder_latent_input_proj.weight"}


def test_during_warm_up_only_the_critic_learns(training):
    method, collector, rng = training
    actor, critic = deepcopy(method.actor.state_dict()), deepcopy(method.critic.state_dict())
    method.update(method.collect(collector, 4), rng, 0.0, lambda: None)
    assert not changed(method.actor, actor)
    assert changed(method.critic, critic)


def test_beta2_is_taken_from_the_reward_once_per_chunk_on_the_means(training):
    _, collector, _ = training
    method = trainer(make_policy(size_px=32), gamma=0, beta2=2, beta2_reduction="sum").ppo
    method.actor.model.action_head.bias.data += 0.5
    rollout = method.collect(collector, 3)
    np.testing.assert_allclose(
        method.targets(rollout)[1],
        rollout.experience.outcomes.rewards.ravel() - 2 * 4 * 3 * 0.5**2,
        atol=1e-4,
    )


class Counter:
    """Its state counts the episode's steps. Each step earns 1, and environment 0 succeeds at its sixth."""

    def __init__(self, policy):
        self.policy, self.steps = policy, np.zeros(2)

    def reset(self, ids, seeds):
        self.steps[ids] = 0

    def observe(self, ids):
        return random_observation(self.policy, len(ids)) | {
            "observation.state": np.repeat(self.steps[ids, None], 6, 1)
        }

    def step(self, ids, actions):
        self.steps[ids] += 1
        zero, success = np.zeros(len(ids)), (ids == 0) & (self.steps[ids] == 6)
        return Step(success=success, reward_terms={"time": zero + 1})

    def true_state(self, ids):
        return self.steps[ids, None]

    def state_dict(self):
        return {}


@pytest.mark.parametrize(("horizon", "patience"), [(7, 100), (100, 7)])
def test_an_end_inside_a_chunk_skips_the_rest_and_bootstraps_from_the_final_observation(horizon, patience):
    act = make_policy()
    collector = Collector(Counter(act), TASKS["contour"], 2, horizon, patience, np.random.default_rng(0))
    collector.state_dict()["time_limit"][:] = horizon
    rollout = trainer(act).ppo.collect(collector, 3)
    assert (
        rollout.experience.outcomes.executed.tolist()
        == rollout.experience.outcomes.rewards.tolist()
        == [[4, 4], [2, 3], [4, 4]]
    )
    assert (
        rollout.experience.outcomes.terminal[1].tolist(),
        rollout.experience.outcomes.ended.sum(axis=1).tolist(),
    ) == (
        [True, False],
        [0, 2, 0],
    )
    counted = rollout.experience.observations["observation.state"][:, 0]
    assert counted[:6].tolist() == [0, 0, 4, 4, 0, 0]
    assert counted[rollout.experience.next_index[:, 1]].tolist() == [4, 7, 4]
    assert (rollout.experience.metrics["training/success"], rollout.experience.metrics["training/steps"]) == (
        50,
        (6 + horizon) / 2,
    )


def test_playing_back_lands_each_step_where_a_later_one_would_have():
    positions = torch.arange(1.0, 9).square().view(1, 8, 1).expand(4, -1, -1)
    played = play_back(positions, torch.tensor([[1.0], [1.5], [4.0], [9.0]]), 2)[..., 0]
    assert played.tolist() == [[1, 4], [2.5, 9], [16, 64], [36, 64 + 4 * 15]]


def test_a_fixed_pace_executes_every_second_action_of_act_in_physical_units():
    act = make_policy()
    act.scales["action"] = Scale(*np.random.default_rng(0).uniform(0.001, 0.002, (2, 18)).astype(np.float32))
    fast, observation = act.trainable_copy(3, paced=True), random_observation(act, 2)
    np.testing.assert_allclose(fast.predict(observation, 3), act.predict(observation, 3), atol=1e-7)
    fast.model.pace_head.fix(2.0)
    np.testing.assert_allclose(fast.predict(observation, 3), act.predict(observation, 6)[:, 1::2], atol=1e-7)


def test_the_ablations_and_the_papers_log_sigma(training):
    _, collector, rng = training
    changes = {"critic_keeps_decoder": True, "actor_samples_latent": True, "log_sigma": -2.5}
    method = trainer(make_policy(size_px=32), **changes).ppo
    torch.testing.assert_close(method.actor.log_sigma.detach(), torch.full((4, 3), -2.5))
    before = deepcopy(method.critic.state_dict())
    assert method.update(method.collect(collector, 4), rng, 1.0, lambda: None)["ppo/first_log_ratio"] > 0.1
    assert "decoder.norm.weight" in changed(method.critic, before)
