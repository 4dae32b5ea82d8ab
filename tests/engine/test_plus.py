"""PAC-ACT+'s parts, against independent calculations."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from pacact_engine.algorithms.collector import Outcomes
from pacact_engine.algorithms.plus import trainer as plus_trainer
from pacact_engine.algorithms.plus.critics import Critic, Critics
from pacact_engine.algorithms.plus.noise import ChunkNoise, ramps
from pacact_engine.algorithms.plus.replay import Replay
from pacact_engine.algorithms.plus.settings import Plus
from pacact_engine.algorithms.plus.update import log_ratios
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.policies.policy import action_origin
from pacact_engine.tasks.base import Step, Task
from pacact_engine.tasks.wrappers.stalling import Stalling
from tests.samples import make_policy, random_observation, training_of

SMALL = {
    "steps": 1000,
    "chunk_steps": 4,
    "minibatch": 8,
    "environments": 4,
    "rollout_chunks": 2,
    "critic_warmup": 1,
}


def trainer(act, **plus):
    raw = {"task": "contour", "scene": {"image_size_px": 32}, "methods": ["pac-act-plus"], "posttrain": SMALL}
    return plus_trainer.PacActPlus(training_of(act, raw | {"plus": {"critic_updates": 2} | plus}))


def test_two_ramps_rise_over_two_steps_and_then_six():
    expected = [[1 / 2, 0], [1, 0], *([1, step / 6] for step in range(1, 7))]
    np.testing.assert_allclose(ramps(8, 2) * 2**0.5, expected)


@pytest.mark.parametrize("steps", [1, 2, 3, 8, 25])
@pytest.mark.parametrize("count", [1, 2, 5, 16])
def test_ramps_are_independent_and_give_the_last_step_a_variance_of_one(steps, count):
    basis = ramps(steps, count)
    assert np.linalg.matrix_rank(basis) == basis.shape[1] == min(steps, count)
    assert np.square(basis[-1]).sum() == pytest.approx(1)


def test_the_noise_at_a_chunks_end_is_the_settings_millimetres_and_grows_with_motion():
    act = make_policy(size_px=32)
    built, observation = trainer(act, noise_factor=2, motion_noise=0.1), random_observation(act, 1)
    still = np.zeros((1, 4, 3)) + action_origin(act.config, observation)
    descent = act.normalised(still - [0, 0, 0.004], observation)
    drifts = built.update.draw(np.random.default_rng(0), 20_000)[:, :-1].view(-1, 2, 3)
    noisy = descent + built.noise.change(drifts, built.noise.sigma(descent))
    end_mm = 1e3 * act.physical(noisy, observation)[:, -1]
    np.testing.assert_allclose(end_mm.std(axis=0), [1.6, 1.6, np.hypot(0.3, 0.4)], rtol=0.03)


@pytest.mark.parametrize("increments", [(), (True, True, False)])
def test_a_change_gives_back_its_drifts_and_increments_add_up_to_the_same_path(increments):
    policy = make_policy().trainable_copy(6)
    policy.config = policy.config.model_copy(update={"increments": increments})
    noise, drifts = ChunkNoise(policy, np.array([1.0, 2, 3]), 2), torch.randn(5, 2, 3)
    change = noise.change(drifts, torch.ones(3))
    found, rest = noise.drifts(change, torch.ones(3))
    torch.testing.assert_close(found, drifts, atol=1e-4, rtol=0)
    assert rest.abs().max() < 1e-4
    physical = change.numpy() * policy.action_scale(6).std
    end = physical[:, :, 0].sum(axis=1) if increments else physical[:, -1, 0]
    np.testing.assert_allclose(end, drifts[:, :, 0].sum(dim=1) / 2**0.5, atol=1e-4)


def test_a_log_ratio_is_that_of_two_gaussians():
    draws, moved = torch.randn(3, 5, 7), torch.randn(3, 7)
    new, old = (torch.distributions.Normal(mean[:, None], 1.0) for mean in (moved, 0 * moved))
    torch.testing.assert_close(log_ratios(draws, moved), (new.log_prob(draws) - old.log_prob(draws)).sum(-1))


def test_the_replay_keeps_the_latest_rows_in_order_through_a_save():
    replay, resumed = Replay(5), Replay(5)
    for first in (0, 3, 6):
        replay.add({"row": np.arange(first, first + 3)})
    resumed.load_state_dict(deepcopy(replay.state_dict()))
    for ring in (replay, resumed):
        ring.add({"row": np.array([9])})
        assert ring.latest()["row"].tolist() == [5, 6, 7, 8, 9]
        assert set(ring.sample(np.random.default_rng(0), 100)["row"]) == {5, 6, 7, 8, 9}


def test_whitening_decorrelates_and_does_not_magnify_a_constant_without_bound():
    torch.manual_seed(0)
    inputs = torch.randn(4000, 2) @ torch.tensor([[10.0, 9, 0], [0, 3, 0]]) + 5
    critic = Critic(3, 8)
    critic.whiten_for(inputs)
    covariance = ((inputs - critic.centre) @ critic.whitening).T.cov()
    torch.testing.assert_close(covariance, torch.diag(torch.tensor([0.0, 1, 1])), atol=0.01, rtol=0)
    assert critic.whitening.abs().max() == pytest.approx(10, rel=1e-3)


def test_the_advantage_critic_ranks_chunks_that_were_never_played():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    critics = Critics(1, 1, Posttrain(environments=64), Plus(critic_updates=150), torch.device("cpu"))
    states, actions = rng.uniform(-1, 1, (2, 512, 1))
    ended = np.ones((8, 64), bool)
    rewards = -np.abs(actions - states).reshape(8, 64)
    critics.add(states, actions, states, Outcomes(rewards, ended.astype(int), ended, ended, ended))
    critics.whiten()
    critics.fit(rng, 1.0)
    candidates = torch.linspace(-1, 1, 21)
    scores = critics.score(torch.tensor([[-0.5], [0.4]]), candidates.expand(2, -1)[..., None])
    assert candidates[scores.argmax(dim=1)].tolist() == pytest.approx([-0.5, 0.4], abs=0.15)


class Walk(Task):
    """An action is the step's progress."""

    def reset(self, ids, seeds):
        pass

    def observe(self, ids):
        return {}

    def step(self, ids, actions):
        return Step(success=np.zeros(len(ids), bool), signals={"progress_mm": actions[:, 0]})


def test_an_episode_stalls_unless_it_gets_further_than_it_has_been():
    task, ids = Stalling(Walk(), 2, limit=3), np.arange(2)
    task.reset(ids, ids)
    steps = [task.step(ids, np.array(progress)[:, None]) for progress in ([5, 5], [-2, -2], [1, 1], [0.5, 2])]
    assert [step.terminated.tolist() for step in steps] == [[False, False]] * 3 + [[True, False]]
    assert steps[-1].reward.tolist() == [-2, 0]


def weights_after(act, iterations, **plus):
    torch.manual_seed(0)
    built = trainer(act, **plus)
    for index in range(iterations):
        built.iterate(32 * index)
    return built.policy.model.state_dict()


def test_only_the_critics_learn_at_first_and_then_the_encoder_and_the_pace_do():
    act = make_policy(size_px=32)
    first, warm, later = (weights_after(act, iterations) for iterations in (0, 1, 3))
    torch.testing.assert_close(warm, first, rtol=0, atol=0)
    for name in ("backbone.0.weight", "action_head.weight", "pace_head.2.bias"):
        assert not torch.equal(later[name], first[name])
    assert not [name for name in later if "state_head" in name]
    fixed = weights_after(act, 3, learned_pace=False)
    assert torch.equal(fixed["pace_head.2.bias"], first["pace_head.2.bias"])


def test_learning_beside_the_simulator_gives_the_weights_of_learning_after_it(monkeypatch):
    act, weights = make_policy(size_px=32), []
    for threads in (1, 2):
        monkeypatch.setattr(plus_trainer, "thread_count", lambda threads=threads: threads)
        weights.append(weights_after(act, 3))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
