"""Small specs, policies and runs that tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.merging import merge
from pacact_engine.spec.resolve import resolve

DATA = Path(__file__).parent / "data"
PACACT = str(Path(sys.executable).with_name("pacact"))

TINY = {
    "task": "contour",
    "preset": "smoke",
    "methods": ["act", "pac-act"],
    "scene": {"image_size_px": 16},
    "demos": {"episodes": 2},
    "pretrain": {"updates": 12},
    "posttrain": {"steps": 400, "rollout_chunks": 4, "horizon": 40},
    "validation": {"episodes": 1},
    "evaluation": {"episodes": 2},
}


def tiny(**changes):
    return merge(TINY, changes)


def pacact(*arguments, **options):
    return subprocess.run([PACACT, *map(str, arguments)], capture_output=True, text=True, **options)


def without_timings(value):
    """Results, less what depends on the clock or the process."""
    if isinstance(value, list):
        return [without_timings(item) for item in value]
    timed = ("seconds", "compute_s", "latency_", "memory_", "inference")
    return {key: item for key, item in value.items() if not key.startswith(timed)}


def run_locally(raw, folder, reuse=(), servers=None):
    run = LocalRun(resolve(raw), folder, reuse, servers)
    with run.claimed():
        for job_id in run.plan.jobs:
            run.run(job_id, lambda event: None, lambda: False)
    return run


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    return run_locally(TINY, tmp_path_factory.mktemp("tiny"))


def make_policy(size_px=16, relative=True, executed_steps=4, ensemble_decay=None, **network):
    """A small ACT with random weights, and scales of the right order for Contour."""
    import torch

    from pacact_engine.policies.config import Network, PolicyConfig
    from pacact_engine.policies.normalisation import Scale
    from pacact_engine.policies.policy import Policy
    from pacact_engine.robots.kinematics import Arm

    shape = {
        "chunk_size": 6,
        "vision_backbone": "small",
        "dim_model": 16,
        "n_heads": 2,
        "dim_feedforward": 32,
        "n_encoder_layers": 1,
        "n_decoder_layers": 1,
        "use_vae": True,
        "n_vae_encoder_layers": 1,
        "latent_dim": 4,
        "pre_norm": True,
        "dropout": 0.0,
    }
    cameras = {f"observation.images.{name}": (size_px, size_px, 3) for name in ("front", "wrist")}
    config = PolicyConfig(
        network=Network(**shape | network),
        inputs={"observation.state": (6,), **cameras},
        action_size=3,
        executed_steps=executed_steps,
        ensemble_decay=ensemble_decay,
        arm=Arm(),
        relative_actions=relative,
    )

    def scale(size, mean, std):
        return Scale(np.full(size, mean, np.float32), np.full(size, std, np.float32))

    scales = {"observation.state": scale(config.state_size, 0.1, 0.5), "action": scale(3, 0.0, 0.002)}
    torch.manual_seed(0)
    return Policy(config, scales | dict.fromkeys(cameras, scale(3, 0.4, 0.2)), torch.device("cpu"))


def random_observation(policy, count, seed=0):
    rng = np.random.default_rng(seed)
    return {
        key: rng.integers(256, size=(count, *shape), dtype=np.uint8)
        if len(shape) == 3
        else rng.normal(size=(count, *shape)).astype(np.float32)
        for key, shape in policy.config.inputs.items()
    }


def denoiser(settings):
    """The same for Diffusion Policy or FACT, as `settings` are."""
    from pacact_engine.policies.policy import Policy

    act, family = (
        make_policy(chunk_size=16, executed_steps=8, n_encoder_layers=2),
        type(settings).__name__.lower(),
    )
    config = act.config.model_copy(update={"type": f"pacact-{family}", family: settings})
    return Policy(config, act.scales, act.device)
