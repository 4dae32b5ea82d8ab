import json
import math
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from pacact_engine.core.errors import PacactError
from pacact_engine.inference import load_policy
from pacact_engine.policies.act.network import ACT
from pacact_engine.policies.act.objective import imitation_losses, latent_kl
from pacact_engine.policies.checkpoint import save_policy
from pacact_engine.policies.config import Network, PolicyConfig
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.layers.transformer import Attention, grid_positions, sequence_positions
from pacact_engine.policies.normalisation import fit_scale
from pacact_engine.policies.objective import Batch, masked_error
from tests.samples import DATA, make_policy, random_observation


def test_a_lerobot_checkpoint_gives_lerobots_output():
    golden = json.loads((DATA / "act_checkpoint/golden.json").read_text())
    chunk = load_policy(DATA / "act_checkpoint").predict_chunk(golden["input"])
    np.testing.assert_allclose(chunk, golden["action_chunk"][:8], atol=1e-5)


def test_tensor_names_and_shapes_are_lerobots_at_the_papers_size():
    sizes = {"chunk_size": 100, "dim_model": 256, "n_heads": 8, "dim_feedforward": 3200, "latent_dim": 32}
    layers = {"n_encoder_layers": 4, "n_decoder_layers": 1, "n_vae_encoder_layers": 4}
    network = Network(
        **sizes, **layers, vision_backbone="resnet18", use_vae=True, pre_norm=False, dropout=0.1
    )
    inputs = {"observation.state": (6,), "observation.images.front": (64, 64, 3)}
    model = ACT(PolicyConfig(network=network, inputs=inputs, action_size=6, executed_steps=10))
    ours = {f"model.{name} {list(tensor.shape)}" for name, tensor in model.state_dict().items()}
    assert ours == set((DATA / "act_tensors.txt").read_text().splitlines())
    batch = {"observation.state": torch.zeros(1, 6), "observation.images.front": torch.zeros(1, 3, 64, 64)}
    assert model.eval().encode(batch)[0].shape == (1, 2 + 2 * 2, 256)


def test_position_embeddings():
    stored = load_file(DATA / "act_checkpoint/model.safetensors")["model.vae_encoder_pos_enc"][0]
    torch.testing.assert_close(sequence_positions(*stored.shape), stored)
    # Row 1 of 4 and column 3 of 3, counted from 1: y is a quarter turn and x a whole one.
    y, x = math.pi / 2, 2 * math.pi
    expected = [f(angle / period) for angle in (y, x) for period in (1, 100) for f in (math.sin, math.cos)]
    torch.testing.assert_close(grid_positions(4, 3, 8)[2], torch.tensor(expected), atol=1e-5, rtol=0)


def test_attention_equals_torchs():
    ours, theirs = (
        Attention(make_policy().config.network),
        torch.nn.MultiheadAttention(16, 2, batch_first=True),
    )
    theirs.load_state_dict(ours.state_dict())
    query, key, value = torch.randn(3, 2, 5, 16)
    hidden = torch.tensor([[False] * 5, [False, False, True, False, True]])
    torch.testing.assert_close(
        ours(query, key, value, ~hidden[:, None]), theirs(query, key, value, hidden)[0]
    )


def test_attention_drops_weights_in_training_only():
    attention = Attention(make_policy(dropout=0.5).config.network)
    query, key, value = torch.randn(3, 2, 5, 16)
    assert not torch.equal(attention.train()(query, key, value), attention(query, key, value))
    assert torch.equal(attention.eval()(query, key, value), attention(query, key, value))


@pytest.mark.parametrize("network", [{}, {"n_decoder_layers": 2, "pre_norm": False}])
def test_decoding_fewer_steps_gives_the_first_of_all(network):
    policy = make_policy(**network)
    observation = random_observation(policy, 3)
    np.testing.assert_allclose(
        policy.predict(observation, 2), policy.predict(observation, 6)[:, :2], atol=1e-7
    )


def test_inputs_are_normalised_per_channel_and_other_keys_are_ignored():
    policy = make_policy(relative=False)
    mean, std = np.array([[0.1, 0.2, 0.3], [0.5, 0.25, 0.125]], np.float32)
    policy.scales["observation.images.front"] = type(policy.scales["action"])(mean, std)
    observation = random_observation(policy, 2)
    inputs = policy.inputs(observation | {"observation.force": np.ones((2, 6))})
    assert inputs.keys() == observation.keys()
    expected = (observation["observation.images.front"] / 255 - mean) / std
    np.testing.assert_allclose(inputs["observation.images.front"].permute(0, 2, 3, 1), expected, atol=1e-5)


def test_relative_actions_are_measured_from_the_tip():
    policy = make_policy()
    observation = {"observation.state": policy.config.arm.joints(np.array([[0.01, 0.02, 0.03]]))}
    actions = np.array([[[0.012, 0.02, 0.026]]])
    np.testing.assert_allclose(policy.normalised(actions, observation), [[[1, 0, -2]]], atol=1e-5)
    np.testing.assert_allclose(
        policy.physical(torch.tensor([[[1.0, 0, -2]]]), observation), actions, atol=1e-8
    )


def test_a_constant_feature_is_centred_and_not_magnified():
    scale = fit_scale(np.array([[5.0, 1.0], [5.0, 5.0]]), constant_below=1e-3)
    assert ((np.array([5.001, 7.0]) - scale.mean) / scale.std).tolist() == pytest.approx([0.001, 2])


def test_the_loss_counts_only_real_actions_and_zero_is_one():
    target = torch.tensor([[[0.0, 0.0], [1.0, 3.0], [99.0, 99.0]]])
    assert (
        masked_error(torch.ones(1, 3, 2), target, torch.tensor([[False, False, True]])) == (1 + 1 + 0 + 2) / 4
    )


def test_the_latents_kl_equals_torchs():
    mean, log_variance = torch.randn(2, 5, 4)
    posterior, prior = (
        torch.distributions.Normal(mean, (log_variance / 2).exp()),
        torch.distributions.Normal(0, 1),
    )
    expected = torch.distributions.kl_divergence(posterior, prior).sum(-1).mean()
    torch.testing.assert_close(latent_kl(mean, log_variance), expected)


def losses(policy, actions, padding):
    torch.manual_seed(1)
    return imitation_losses(
        policy.model, Batch(policy.inputs(random_observation(policy, len(actions))), actions, padding)
    )


def test_padding_reaches_neither_the_latent_nor_the_loss():
    policy, actions = make_policy(), torch.randn(2, 6, 3)
    padding = torch.arange(6) >= torch.tensor([[2], [6]])
    assert losses(policy, actions, padding) == losses(policy, actions + 50 * padding[..., None], padding)
    assert losses(policy, actions, padding) != losses(policy, actions + 50 * ~padding[..., None], padding)


def test_every_parameter_of_act_gets_a_gradient():
    policy = make_policy(size_px=32)
    for parameter in policy.model.parameters():  # Off the initial zeros, as after one update.
        parameter.data += 0.05 * torch.randn_like(parameter)
    sum(losses(policy, torch.randn(4, 6, 3), torch.zeros(4, 6, dtype=torch.bool))).backward()
    # As in LeRobot, the decoder's input is zeros, so the gradient of the gain on that input is zero too.
    zero = [name for name, parameter in policy.model.named_parameters() if not parameter.grad.any()]
    assert zero == ["decoder.layers.0.norm1.weight"]


class Scripted:
    """A policy that predicts the given chunks in turn."""

    def __init__(self, chunks, **config):
        self.config, self.chunks = make_policy(chunk_size=3, **config).config, iter(chunks)

    def predict(self, observation, steps, turns):
        return np.tile(np.array(next(self.chunks), float)[None, :steps, None], (len(observation), 1, 3))


def test_the_ensemble_weighs_the_oldest_prediction_most():
    policy = Scripted([(0, 0, 0.2), (0, 0.4, 9), (0.8, 9, 9)], executed_steps=1, ensemble_decay=math.log(2))
    controller = Controller(policy, np.arange(1))
    actions = [controller.act(np.array([0]), lambda ids: ids)[0, 0] for _ in range(3)]
    assert actions == pytest.approx([0, 0, 0.342857], abs=1e-6)


@pytest.mark.parametrize("decay", [None, 0.0])
def test_each_environment_has_its_own_queue(decay):
    controller = Controller(
        Scripted([(1, 2, 3), (7, 8, 9), (5, 5, 5)], executed_steps=2, ensemble_decay=decay), np.arange(2)
    )
    both = np.arange(2)
    assert controller.act(both, lambda ids: ids)[:, 0].tolist() == [1, 1]
    controller.reset(both[1:])
    assert controller.act(both, lambda ids: ids)[:, 0].tolist() == [2, 7]
    assert controller.act(both, lambda ids: ids)[:, 0].tolist() == [5 if decay is None else 4, 8]


def test_a_checkpoint_carries_all_that_inference_needs(tmp_path):
    policy = make_policy()
    batch = random_observation(policy, 1)
    observation = {key: values[0] for key, values in batch.items()}
    save_policy(policy, tmp_path)
    loaded = load_policy(tmp_path, "cpu")
    chunk = loaded.predict_chunk(observation)
    np.testing.assert_allclose(chunk, policy.predict(batch, 4)[0], atol=1e-7)
    np.testing.assert_array_equal([loaded.select_action(observation) for _ in range(5)], [*chunk, chunk[0]])
    loaded.reset()
    np.testing.assert_array_equal(loaded.select_action(observation), chunk[0])
    front = "observation.images.front"
    for wrong, words in [(observation[front] / 255, "uint8"), (observation[front][:8], r"trained on \(16")]:
        with pytest.raises(ValueError, match=words):
            loaded.predict_chunk(observation | {front: wrong})


def test_a_checkpoint_with_a_missing_weight_is_refused(tmp_path):
    folder = shutil.copytree(DATA / "act_checkpoint", tmp_path / "copy")
    tensors = load_file(folder / "model.safetensors")
    del tensors["model.action_head.bias"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(PacactError, match=r"action_head\.bias"):
        load_policy(folder)
