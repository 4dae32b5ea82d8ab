"""Runs in LeRobot's own environment: `python -m benchmarks.lerobot_timing PATH_NAME FOLDER`.

For `samples` it prints one rate. For the others it makes one call for each line of its input and prints that call's
CPU seconds, so that our side can take turns with it.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from benchmarks.timing import seconds
from tests.peers.lerobot_side import as_lerobot, load


def inference(folder: Path) -> Callable[[], object]:
    """Return a call from a raw observation to physical actions, and save its answer."""
    policy, before, after = load(folder / "policy")
    observation = dict(np.load(folder / "observation.npz"))

    def call() -> torch.Tensor:
        batch = before({key: as_lerobot(values[0]) for key, values in observation.items()})
        return after(policy.predict_action_chunk(batch))

    np.save(folder / "theirs.npy", call()[0].numpy())
    return call


def pretraining(folder: Path) -> Callable[[], object]:
    """Return one step of `lerobot-train`, on a batch that is already in memory."""
    policy, _, _ = load(folder / "policy")
    batch = {key: torch.rand(8, *feature.shape) for key, feature in policy.config.input_features.items()}
    batch |= {"action": torch.randn(8, 100, 3), "action_is_pad": torch.zeros(8, 100, dtype=torch.bool)}
    optimiser = policy.config.get_optimizer_preset().build(policy.train().get_optim_params())

    def step() -> None:
        policy.forward(batch)[0].backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 10)
        optimiser.step()
        optimiser.zero_grad()

    return step


def samples_per_second(folder: Path) -> float:
    ahead = {"action": [step / 30 for step in range(100)]}
    dataset = LeRobotDataset("local/set", folder, delta_timestamps=ahead, video_backend="pyav")
    rows = np.random.default_rng(0).integers(len(dataset), size=300).tolist()
    dataset[0]
    return len(rows) / seconds(lambda: [dataset[row] for row in rows])


def main(path_name: str, folder: Path) -> None:
    if path_name == "samples":
        print(samples_per_second(folder))
        return
    call = {"inference": inference, "pretraining": pretraining}[path_name](folder)
    for _ in sys.stdin:
        started = time.process_time()
        call()
        print("cpu_s", time.process_time() - started, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
