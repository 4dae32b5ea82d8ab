"""Small specs, policies and runs that tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pacact_engine.core.errors import SpecError
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.merging import merge
from pacact_engine.spec.resolve import resolve, typed
from pacact_engine.spec.variants import unread_settings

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
    """TINY with some changes, and without those of its own settings that the methods then do not read."""
    raw = merge(TINY, changes)
    try:
        unread = unread_settings(typed(raw))
    except SpecError:
        return raw
    for group, _, key in (path.partition(".") for path in unread):
        if key in TINY.get(group, {}) and key not in changes.get(group, {}):
            raw[group] = {name: value for name, value in raw[group].items() if name != key}
    return raw


def toy(**changes):
    """A spec whose jobs take a fraction of a second."""
    return {"task": "toy", **changes}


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

    act = make_policy(chunk_size=16, executed_steps=8, n_encoder_layers=2)
    changes = {"type": f"pacact-{settings.group}", "settings": settings.model_dump(mode="json")}
    config = act.config.model_copy(update=changes)
    return Policy(config, act.scales, act.device)


def quiet_context(folder, inputs=()):
    from pacact_engine.runtime.context import Context

    return Context(folder, list(inputs), folder, lambda event: None, lambda: False)


def training_of(policy, raw, folder=Path()):
    """What the last algorithm of a spec's last method is built from, but with `policy` as its start."""
    from pacact_engine.algorithms.training import Training
    from pacact_engine.planning.planner import make_plan

    plan = make_plan(resolve(raw))
    job = plan.jobs[plan.runs[-1].checkpoint_job]
    return Training(job, quiet_context(folder), policy, np.random.default_rng(0))


def stored_in(store):
    """Looks finished jobs up in a run's folder, as `pacact run --reuse` does."""
    from pacact_engine.core.files import read_json
    from pacact_engine.planning.plan import StageJob
    from pacact_engine.planning.stored import Stored

    def find(job_id):
        folder = store / "jobs" / job_id
        return (
            Stored(StageJob.model_validate(read_json(folder / "job.json")), folder)
            if folder.exists()
            else None
        )

    return find
