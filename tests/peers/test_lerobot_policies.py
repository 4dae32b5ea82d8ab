"""Checkpoints that `lerobot-train` wrote from our PushT demonstrations, tested on PushT by LeRobot's own code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.isolation.child import Child
from pacact_engine.planning.derive import from_import
from pacact_engine.policies.in_lerobot.description import ENVIRONMENT, POLICY_TYPES
from pacact_engine.runtime.local import LocalRun, import_into
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.tasks import TASKS
from tests import lerobot_files as files
from tests.lerobot_checkpoints import make_early
from tests.peers.environments import PEERS, QUIET, run_peer
from tests.samples import run_locally, stored_in

pytestmark = [pytest.mark.peers, pytest.mark.xdist_group("lerobot policies")]

SMALL = {
    "diffusion": {
        "down_dims": "[16,32]",
        "horizon": 32,
        "n_action_steps": 30,
        "num_inference_steps": 2,
        "drop_n_last_frames": 1,
    },
    "vqbet": {
        "n_obs_steps": 2,
        "action_chunk_size": 30,
        "n_vqvae_training_steps": 1,
        "gpt_n_layer": 1,
        "gpt_n_head": 2,
        **dict.fromkeys(("gpt_input_dim", "gpt_output_dim", "gpt_hidden_dim", "vqvae_embedding_dim"), 16),
    },
}


@pytest.fixture(scope="module", autouse=True)
def home():
    with pytest.MonkeyPatch.context() as patch:
        for environment in (ENVIRONMENT, TASKS["pusht"].isolation.environment):
            environment.install(PEERS / "home")
        patch.setenv("PACACT_HOME", str(PEERS / "home"))
        patch.setenv("HF_HUB_OFFLINE", QUIET["HF_HUB_OFFLINE"])
        patch.setattr("pacact_engine.evaluation.latency._CALLS", 2)
        yield


@pytest.fixture(scope="module")
def demonstrations(tmp_path_factory):
    spec = resolve({"task": "pusht", "preset": "smoke", "methods": ["act"], "demos": {"episodes": 2}})
    run = LocalRun(spec, tmp_path_factory.mktemp("demonstrations"))
    collect = run.plan.runs[0].jobs["collect"]
    with run.claimed():
        run.run(collect, lambda event: None, lambda: False)
    return run.folder / "jobs" / collect / "dataset"


@pytest.fixture(scope="module", params=SMALL)
def trained(request, demonstrations, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param) / "trained"
    options = {f"policy.{name}": value for name, value in SMALL[request.param].items()} | {
        "dataset.repo_id": "local/set",
        "dataset.root": demonstrations,
        "dataset.video_backend": "pyav",
        "policy.type": request.param,
        "policy.device": "cpu",
        "policy.push_to_hub": "false",
        "policy.pretrained_backbone_weights": "null",
        "output_dir": folder,
        "steps": 2,
        "batch_size": 2,
        "num_workers": 0,
    }
    run_peer("lerobot", "lerobot-train", *(f"--{name}={value}" for name, value in options.items()))
    return folder / "checkpoints/last/pretrained_model"


def evaluated(checkpoint, folder):
    """Import a checkpoint, and run the experiment that its page offers, on two episodes."""
    job = import_into(folder / "store", checkpoint)
    spec = from_import(stored_in(folder / "store")(job.id))
    assert spec["task"] == "pusht"
    spec["evaluation"] = {"episodes": 2, "conditions": [{"name": "nominal"}]}
    outputs = run_locally(spec, folder / "run", [folder / "store"]).outputs()
    [row] = outputs.rows
    steps = outputs.table(row, "steps")
    return row, np.column_stack([steps["action_0"], steps["action_1"]]).reshape(2, -1, 2).swapaxes(0, 1)


def test_its_test_takes_the_actions_that_lerobot_takes_in_either_layout(trained, tmp_path, monkeypatch):
    calls, call = [], Child.call

    def recording(child, method, arguments=None, **options):
        calls.append((method, arguments))
        return call(child, method, arguments, **options)

    monkeypatch.setattr(Child, "call", recording)
    row, actions = evaluated(trained, tmp_path / "today")
    shown = [arguments["observation"] for method, arguments in calls if method == "act"][: len(actions)]
    np.savez(
        tmp_path / "calls.npz",
        seed=next(
            arguments["seed"] for method, arguments in calls if method == "reset" and "seed" in arguments
        ),
        pixels=[observation["observation.image"] for observation in shown],
        agent_pos=[observation["observation.state"] for observation in shown],
    )
    side = Path(__file__).with_name("lerobot_policies_side.py")
    printed = run_peer("lerobot", "python", side, trained, tmp_path / "calls.npz", tmp_path / "theirs.npy")
    theirs = np.load(tmp_path / "theirs.npy")
    print(
        f"largest difference {np.abs(actions - theirs).max():.1e}, where the actions vary by {theirs.std():.1e}"
    )
    assert len(actions) == 300 and theirs.std() > 1
    np.testing.assert_allclose(actions, theirs, atol=1e-3)
    assert row["memory_weights_mb"] == pytest.approx(
        (trained / "model.safetensors").stat().st_size / 1e6, rel=0.01
    )
    assert sorted(json.loads(printed.splitlines()[-1])) == sorted(POLICY_TYPES)

    early = make_early(shutil.copytree(trained, tmp_path / "given"))
    np.testing.assert_allclose(evaluated(early, tmp_path / "early")[1], actions, atol=1e-3)


@pytest.mark.parametrize("trained", ["diffusion"], indirect=True)
def test_weights_that_are_not_the_policys_fail_its_test(trained, tmp_path):
    given = shutil.copytree(trained, tmp_path / "given")
    files.without_tensor(given / "model.safetensors", "diffusion.unet.final_conv.1.bias")
    with pytest.raises(PacactError, match=r"(?s)environment lerobot.*final_conv\.1\.bias"):
        evaluated(given, tmp_path)
