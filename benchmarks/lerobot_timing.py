"""Runs in LeRobot's own environment: `python -m benchmarks.lerobot_timing FUNCTION PATH`. Prints one number."""

import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from benchmarks.timing import median_ms, seconds
from tests.peers.lerobot_side import as_lerobot, load


def inference(folder: Path) -> float:
    policy, before, after = load(folder / "policy")
    seen = dict(np.load(folder / "seen.npz"))

    def call() -> torch.Tensor:
        return after(
            policy.predict_action_chunk(before({key: as_lerobot(one[0]) for key, one in seen.items()}))
        )

    np.save(folder / "theirs.npy", call()[0].numpy())
    return median_ms(call)


def pretraining(folder: Path) -> float:
    """The steps of `lerobot-train`, on one batch that is already in memory."""
    policy, _, _ = load(folder / "policy")
    batch = {key: torch.rand(8, *feature.shape) for key, feature in policy.config.input_features.items()}
    batch |= {"action": torch.randn(8, 100, 3), "action_is_pad": torch.zeros(8, 100, dtype=torch.bool)}
    optimiser = policy.config.get_optimizer_preset().build(policy.train().get_optim_params())

    def step() -> None:
        policy.forward(batch)[0].backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 10)
        optimiser.step()
        optimiser.zero_grad()

    return median_ms(step, 5)


def samples(folder: Path) -> float:
    ahead = {"action": [step / 30 for step in range(100)]}
    dataset = LeRobotDataset("local/set", folder, delta_timestamps=ahead, video_backend="pyav")
    rows = np.random.default_rng(0).integers(len(dataset), size=300).tolist()
    dataset[0]
    return len(rows) / seconds(lambda: [dataset[row] for row in rows])


print(globals()[sys.argv[1]](Path(sys.argv[2])))
