"""Random training samples from a video dataset that LeRobot wrote, on one thread."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.model import theirs
from benchmarks.timing import median_ms, race, seconds
from pacact_engine.algorithms.imitation.new_policy import new_policy
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.planning.derive import from_import
from pacact_engine.planning.stored import Stored
from pacact_engine.policies.objective import load_batch
from pacact_engine.runtime.local import LocalRun, import_into
from pacact_engine.spec.resolve import resolve
from tests.peers.environments import lerobot

_BATCH = 32

with tempfile.TemporaryDirectory() as name:
    root, store, cache = Path(name, "set"), Path(name, "store"), Path(name, "cache")
    lerobot("write_dataset", folder=root, videos=True, episodes=5, length=200, size=(96, 96))
    imported = import_into(store, root)
    raw = from_import(Stored(imported, store / "jobs" / imported.id)) | {
        "scene": {"image_size_px": 96},
        "act": {"chunk_size": 100},
    }
    job = list(LocalRun(resolve(raw), store).plan.jobs.values())[-1]
    dataset, rng = Dataset(root), np.random.default_rng(0)
    build_s = seconds(lambda: open_frames(dataset, cache, 10**10))
    policy, chunks = new_policy(job, dataset, open_frames(dataset, cache, 10**10))
    ours = 1e3 * _BATCH / median_ms(lambda: load_batch(policy, chunks, chunks.sample(rng, _BATCH, 0)), 50)
    race("LeRobot", [("Random samples", theirs("samples", root), ours, "samples/s", 50)])
    print(f"Building the cache of these {len(chunks):,} frames from two cameras took {build_s:.1f} s.")
