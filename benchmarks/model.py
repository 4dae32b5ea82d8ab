"""The paper's model beside LeRobot's, on one thread: inference with the same weights, and a step of pretraining."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.paper_training import paper_policy, pretraining
from benchmarks.timing import median_ms, race
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.writing import ONNX, export
from tests.peers.environments import lerobot, run_peer
from tests.samples import random_observation


def theirs(function: str, folder: Path) -> float:
    return float(
        run_peer("lerobot", "python", "-m", "benchmarks.lerobot_timing", function, folder).split()[-1]
    )


def inference(folder: Path, size_px: int, target: float) -> Iterator[tuple[str, float, float, str, float]]:
    lerobot(
        "write_policy", folder=folder / "policy", size=(size_px, size_px), dim_model=256, n_action_steps=10
    )
    policy = load_policy(folder / "policy")
    seen = random_observation(policy, 1)
    np.savez(folder / "seen.npz", **seen)
    export(folder / "policy", "onnx", folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / ONNX, options)
    calls = {
        "`load_policy`": lambda: policy.predict_chunk({key: one[0] for key, one in seen.items()}),
        "the ONNX export": lambda: session.run(None, seen)[0][0],
    }
    peer_ms = theirs("inference", folder)
    for name, call in calls.items():
        gap = np.abs(call() - np.load(folder / "theirs.npy")[:10]).max()
        assert gap < 1e-4, gap
        yield (
            f"Inference at {size_px} px, {name} (outputs within {gap:.0e})",
            peer_ms,
            median_ms(call),
            "ms",
            target,
        )


def main() -> None:
    # The thread that loads batches must not get a core to itself.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "96"), Path(name, "512")
        rows = [*inference(small, 96, 2), *inference(large, 512, 1.2)]
        ours_ms = median_ms(pretraining(*paper_policy(Path(name, "run"), 96)).update, 5)
        race(
            "LeRobot",
            [*rows, ("Pretraining at 96 px, batch 8", theirs("pretraining", small), ours_ms, "ms", 1.5)],
        )


if __name__ == "__main__":
    main()
