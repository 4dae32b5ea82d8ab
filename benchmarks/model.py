"""The paper's model beside LeRobot's, on one core: inference with the same weights, and a step of pretraining.

The two sides take turns and count CPU time, so that other work on the machine does not favour either.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.paper_training import Timer, cpu_seconds, medians_in_turn_ms, pretraining, untrained_policy
from benchmarks.timing import race
from pacact_engine.inference import load_policy
from pacact_engine.policies.devices import cpu_has_bf16
from tests.peers.environments import PEERS, QUIET, lerobot, run_peer
from tests.samples import random_observation

Row = tuple[str, float, float, str, float]
LEROBOT_SIDE = "-m", "benchmarks.lerobot_timing"


def theirs(path_name: str, folder: Path) -> float:
    """Return the one figure that LeRobot's side prints."""
    return float(run_peer("lerobot", "python", *LEROBOT_SIDE, path_name, folder).split()[-1])


@contextmanager
def lerobot_timer(path_name: str, folder: Path) -> Iterator[Timer]:
    """Start LeRobot's side, which makes one call whenever the timer asks."""
    command = [PEERS / "lerobot/bin/python", *LEROBOT_SIDE, path_name, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | QUIET, text=True, **pipes) as peer:

        def timer() -> float:
            print(file=peer.stdin, flush=True)
            return next(float(line.split()[1]) for line in peer.stdout if line.startswith("cpu_s"))

        yield timer


def inference(folder: Path, size_px: int, repeats: int, target: float) -> Row:
    checkpoint = folder / "policy"
    lerobot("write_policy", folder=checkpoint, size=(size_px, size_px), dim_model=256, n_action_steps=10)
    policy = load_policy(checkpoint, "cpu")
    batch = random_observation(policy, 1)
    np.savez(folder / "observation.npz", **batch)
    call = partial(policy.predict_chunk, {key: values[0] for key, values in batch.items()})
    with lerobot_timer("inference", folder) as peer:
        theirs_ms, ours_ms = medians_in_turn_ms([peer, partial(cpu_seconds, call)], repeats)
    gap = np.abs(call() - np.load(folder / "theirs.npy")[:10]).max()
    assert gap < 1e-5, gap
    path = f"Inference at {size_px} px, `load_policy` (outputs within {gap:.0e})"
    return path, theirs_ms, ours_ms, "ms", target


def training(folder: Path) -> Row:
    update = pretraining(*untrained_policy(folder / "run", "paper", 96))
    with lerobot_timer("pretraining", folder) as peer:
        theirs_ms, ours_ms = medians_in_turn_ms([peer, partial(cpu_seconds, update)], 7)
    precision = "bf16" if cpu_has_bf16() else "fp32"
    return f"Pretraining at 96 px, batch 8, in {precision}", theirs_ms, ours_ms, "ms", 1.5


def main() -> None:
    os.environ |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch, "96")
        large = Path(scratch, "512")
        race("LeRobot", [inference(small, 96, 41, 2), inference(large, 512, 11, 1.3), training(small)])


if __name__ == "__main__":
    main()
