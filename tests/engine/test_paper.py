"""The `paper` preset, the OpenGL renderer and the parts of the GPU path, on the CPU."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from pacact_engine.algorithms.imitation.device_data import move_images
from pacact_engine.core.errors import PacactError
from pacact_engine.data.chunks import Chunks
from pacact_engine.evaluation import latency, protocols
from pacact_engine.inference import load_policy
from pacact_engine.policies.act.objective import ActObjective
from pacact_engine.policies.diffusion.objective import DiffusionObjective
from pacact_engine.policies.diffusion.settings import Diffusion
from pacact_engine.policies.fact.objective import FactObjective
from pacact_engine.policies.fact.settings import Fact
from pacact_engine.policies.layers.backbones import ResNet
from pacact_engine.policies.objective import load_batch
from pacact_engine.sim import opengl
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.resolve import resolve
from tests.moves import ONE, follow, started
from tests.samples import denoiser, make_policy, random_observation, run_locally
from tests.servers import missing


@pytest.fixture(autouse=True)
def egl():
    try:
        started(scene={"renderer": "opengl"})
    except PacactError as error:
        missing(str(error))


def test_opengl_draws_the_scene_that_the_rays_see():
    images = []
    for renderer in ("rays", "opengl"):
        task = started(scene={"renderer": renderer, "image_size_px": 128})
        follow(task, (20, 0, 0), stride_mm=5)
        images.append(
            np.stack([image for key, image in task.observe(ONE).items() if "images" in key]).astype(int)
        )
    assert np.abs(images[0] - images[1]).mean() < 3


def test_two_sets_of_cameras_do_not_disturb_each_other():
    one, other = (started([seed], scene={"renderer": "opengl"}) for seed in (1, 2))
    before = one.observe(ONE)
    other.observe(ONE)
    del other
    np.testing.assert_equal(one.observe(ONE), before)


def test_several_threads_draw_what_one_does(monkeypatch):
    images = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        images.append(started([1, 2, 3, 4], scene={"renderer": "opengl"}).observe(np.arange(4)))
    np.testing.assert_equal(*images)


def test_garbage_from_opengl_is_caught_on_the_first_frame(monkeypatch):
    monkeypatch.setattr(opengl.mujoco, "mjr_render", lambda *_: None)
    with pytest.raises(PacactError, match="known frame"):
        started(scene={"renderer": "opengl"}).observe(ONE)


def test_the_preset_holds_the_papers_values():
    spec = resolve({"task": "contour", "preset": "paper"})
    ppo = spec.posttrain
    assert (spec.scene.image_size_px, spec.act.chunk_size, spec.demos.episodes) == (512, 100, 800)
    assert (ppo.gamma, ppo.gae_lambda, ppo.clip, ppo.epochs, ppo.minibatch) == (0.99, 0.95, 0.2, 8, 32)
    assert (ppo.actor_learning_rate, ppo.critic_learning_rate, ppo.head_rate_factor) == (1e-6, 1e-5, 1)
    assert (ppo.beta1, ppo.beta2, ppo.beta2_reduction, ppo.log_sigma) == (3, 2, "sum", -5.5)


@pytest.mark.slow
def test_a_few_updates_of_every_stage_at_full_size(tmp_path, monkeypatch):
    torch.manual_seed(0)
    weights = ResNet("resnet18").state_dict() | {"fc.weight": torch.zeros(1)}
    save_file(weights, tmp_path / "model.safetensors")
    monkeypatch.setenv("PACACT_RESNET18_DIR", str(tmp_path))
    monkeypatch.setenv("PACACT_CACHE_BUDGET_GB", "0.1")
    # An untrained policy would use every step of the horizon, at a second or two for each chunk.
    monkeypatch.setattr(protocols, "FORCE_STEPS", 10)
    monkeypatch.setattr(latency, "_PATIENCE_S", 0)
    monkeypatch.setattr(latency, "_MIN_CALLS", 2)
    monkeypatch.setattr(latency, "_WARM_UP_CALLS", 0)
    # Tracing for ONNX Runtime takes seconds for each network, and has its own test.
    monkeypatch.setattr("pacact_engine.policies.acceleration.is_large", lambda model: False)
    raw = {
        "task": "contour",
        "preset": "paper",
        "methods": ["pac-act"],
        "demos": {"episodes": 1},
        "pretrain": {"updates": 2, "batch_size": 1, "validations": 1},
        "posttrain": {
            "steps": 1,
            "environments": 1,
            "rollout_chunks": 1,
            "minibatch": 1,
            "epochs": 2,
            "validations": 1,
        },
        "validation": {"episodes": 1, "horizon": 8},
        "evaluation": {"episodes": 1, "protocols": ["force"], "conditions": []},
    }
    run = run_locally(raw, tmp_path / "run")
    outputs = run.outputs()
    assert outputs.curves(run.plan.runs[1].checkpoint_job)["ppo/first_log_ratio"].values[0] < 0.05
    act = tmp_path / "run" / outputs.rows[0]["checkpoint"]
    assert load_policy(act).config.ensemble_decay == 0.01
    moved = (
        (load_file(act / "model.safetensors")["model.backbone.conv1.weight"] - weights["conv1.weight"])
        .abs()
        .max()
    )
    assert 0 < moved < 1e-4
    assert not list((tmp_path / "run/cache").iterdir())


def test_images_on_the_device_give_the_same_batch_and_move_only_if_they_fit():
    policy, rows = make_policy(), np.array([299, 0, 256])
    chunks = Chunks(random_observation(policy, 300), np.zeros((300, 3)), np.array([300]), 6)
    before, size = load_batch(policy, chunks, rows), 2 * 300 * 16 * 16 * 3
    assert [move_images(chunks, policy.device, free) for free in (2 * size - 1, 2 * size)] == [False, True]
    torch.testing.assert_close(load_batch(policy, chunks, rows), before, atol=0, rtol=0)


@pytest.mark.parametrize("objective", [ActObjective, DiffusionObjective, FactObjective])
def test_each_loss_is_near_the_same_in_bf16(objective):
    own = {DiffusionObjective: Diffusion(), FactObjective: Fact()}.get(objective)
    policy = denoiser(own) if own else make_policy(chunk_size=16)
    chunks = Chunks(random_observation(policy, 40), np.zeros((40, 3)), np.array([40]), 16)
    made, losses = objective(policy, chunks, Recipe()), []
    batch = made.load(made.draw(np.random.default_rng(0)))
    for halved in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            losses.append(made.losses(policy.model, batch)[0])
        losses[-1].backward()
    assert losses[1].item() == pytest.approx(losses[0].item(), rel=0.03)
