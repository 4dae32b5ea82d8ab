"""Against the real LeRobot and openpi-client. `make test-peers` runs these; CI does not."""

import numpy as np
import pytest

from pacact_engine.core.files import read_json, write_json
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.data.older import write_v21
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.writing import export
from pacact_engine.robots.kinematics import Arm
from pacact_engine.runtime.local import import_into
from tests.peers.environments import lerobot, run_peer
from tests.samples import random_observation, run_locally, tiny
from tests.servers import policy_server

pytestmark = pytest.mark.peers
SMALL = {"dim_model": 32, "dim_feedforward": 64, "n_heads": 4, "chunk_size": 10, "n_action_steps": 4}


def lift_limits(checkpoint):
    """LeRobot enforces no limits, and the observations that both sides get are random."""
    write_json(checkpoint / "config.json", read_json(checkpoint / "config.json") | {"limits": {}})


def action_gap(ours, theirs, folder):
    policy = load_policy(ours)
    seen = random_observation(policy, 9)
    np.savez(folder / "seen.npz", **seen)
    lerobot("act", folder=theirs, observations=folder / "seen.npz", out=folder / "actions.npy")
    actions = np.array(
        [policy.select_action({key: one[step] for key, one in seen.items()}) for step in range(9)]
    )
    gap = np.abs(actions - np.load(folder / "actions.npy")).max()
    print(f"largest difference {gap:.1e}, where the actions vary by {actions.std(axis=0).max():.1e}")
    return gap / min(1, actions.std(axis=0).max())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "pre_norm": True,
            "feedforward_activation": "gelu",
            "n_decoder_layers": 3,
            "use_vae": False,
            "mode": "MIN_MAX",
        },
        {
            "vision_backbone": "resnet34",
            "temporal_ensemble_coeff": 0.01,
            "n_action_steps": 1,
            "mode": "QUANTILES",
        },
        {"vision_backbone": "resnet50", "replace_final_stride_with_dilation": True, "mode": "IDENTITY"},
    ],
)
def test_lerobots_checkpoint_acts_the_same_here(tmp_path, options):
    lerobot("write_policy", folder=tmp_path / "theirs", **SMALL | options)
    job = import_into(tmp_path / "store", tmp_path / "theirs")
    assert action_gap(tmp_path / "store/jobs" / job.id / "policy", tmp_path / "theirs", tmp_path) < 1e-4


def test_our_post_trained_resnet_acts_the_same_in_lerobot(tmp_path):
    changes = {
        "scene": {"image_size_px": 48},
        "act": {"backbone": "resnet18", "actions": "absolute", "camera_tokens": "grid"},
    }
    run = run_locally(tiny(**changes, evaluation={"episodes": 1}), tmp_path / "run")
    ours = run.outputs().folders[run.plan.runs[1].jobs["posttrain"]] / "policy"
    export(ours, "lerobot", tmp_path / "theirs")
    lift_limits(ours)
    assert action_gap(ours, tmp_path / "theirs", tmp_path) < 1e-4


def assert_read_alike(root, folder, tasks):
    dataset = Dataset(root)
    rows = np.array([0, 1, 7, *(dataset.lengths[0] + np.arange(-1, 2)), dataset.lengths.sum() - 1])
    lerobot("read_dataset", folder=root, rows=rows.tolist(), out=folder / "read.npz")
    theirs = np.load(folder / "read.npz")
    for key in ("action", "observation.state"):
        np.testing.assert_array_equal(dataset.column(key)[rows], theirs[key])
    assert len(dataset.cameras) == 2
    for camera, frames in open_frames(dataset, folder, 10**9).items():
        np.testing.assert_array_equal(frames[rows], theirs[camera])
    assert sorted(set(theirs["task"])) == dataset.describe()["tasks"] == tasks


@pytest.mark.parametrize("videos", [True, False])
def test_lerobots_dataset_reads_the_same_here(tmp_path, videos):
    lerobot("write_dataset", folder=tmp_path / "theirs", videos=videos)
    job = import_into(tmp_path / "store", tmp_path / "theirs")
    assert_read_alike(tmp_path / "store/jobs" / job.id / "dataset", tmp_path, ["Tâche 0", "Tâche 1"])


def test_lerobot_reads_our_dataset_and_trains_a_policy_on_it_that_we_can_run(tmp_path):
    run = run_locally(tiny(methods=["act"], scene={"image_size_px": 48}), tmp_path / "run")
    root = run.outputs().folders[run.plan.runs[0].jobs["collect"]] / "dataset"
    assert_read_alike(root, tmp_path, ["Slide the probe along a circle on the disc, through four regions."])
    options = {f"policy.{name}": value for name, value in SMALL.items()} | {
        "dataset.repo_id": "local/set",
        "dataset.root": root,
        "dataset.video_backend": "pyav",
        "policy.type": "act",
        "policy.device": "cpu",
        "policy.push_to_hub": "false",
        "policy.pretrained_backbone_weights": "null",
        "output_dir": tmp_path / "trained",
        "steps": 5,
        "num_workers": 0,
    }
    run_peer("lerobot", "lerobot-train", *(f"--{name}={value}" for name, value in options.items()))
    theirs = tmp_path / "trained/checkpoints/last/pretrained_model"
    ours = tmp_path / "store/jobs" / import_into(tmp_path / "store", theirs).id / "policy"
    lift_limits(ours)
    assert action_gap(ours, theirs, tmp_path) < 1e-4


def test_lerobot_converts_our_v21_back_into_the_same_dataset(tiny_run, tmp_path):
    ours = Dataset(tiny_run.outputs().folders[tiny_run.plan.runs[0].jobs["collect"]] / "dataset")
    write_v21(ours, tmp_path / "set")
    options = "--repo-id=local/set", f"--root={tmp_path / 'set'}", "--push-to-hub=false"
    run_peer("lerobot", "python", "-m", "lerobot.scripts.convert_dataset_v21_to_v30", *options)
    assert_read_alike(tmp_path / "set", tmp_path, ours.describe()["tasks"])
    np.testing.assert_array_equal(Dataset(tmp_path / "set").column("action"), ours.column("action"))


OPENPI_CLIENT = """
import sys, numpy as np
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy
client, seen = WebsocketClientPolicy("127.0.0.1", int(sys.argv[1])), np.load(sys.argv[2])
robot = ActionChunkBroker(client, client.get_server_metadata()["executed_steps"])
names = {"observation/state": "state", "observation/image": "images.front", "observation/wrist_image": "images.wrist"}
steps = [{theirs: seen["observation." + ours][step] for theirs, ours in names.items()} for step in range(20)]
np.save(sys.argv[3], [robot.infer({**one, "prompt": "trace it"})["actions"] for one in steps])
"""


def test_openpis_client_drives_our_server(tiny_run, tmp_path):
    checkpoint = tiny_run.folder / tiny_run.outputs().rows[-1]["checkpoint"]
    policy = load_policy(checkpoint)
    seen = random_observation(policy, 20)
    seen["observation.state"] = (
        Arm().joints(np.linspace([0, 0, 0.03], [0.02, 0, 0.01], 20)).astype(np.float32)
    )
    np.savez(tmp_path / "seen.npz", **seen)
    renames = (
        "observation/image=observation.images.front",
        "observation/wrist_image=observation.images.wrist",
    )
    with policy_server(checkpoint, *(f"--rename={one}" for one in renames)) as address:
        run_peer(
            "openpi",
            "python",
            "-c",
            OPENPI_CLIENT,
            address.split(":")[-1],
            tmp_path / "seen.npz",
            tmp_path / "out.npy",
        )
    expected = [policy.select_action({key: one[step] for key, one in seen.items()}) for step in range(20)]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)
