"""Runs in a benchmark's own environment: `benchmark_side.py TASK SEED FOLDER DRAW_EVERY`.

It plays FOLDER/actions.npy in the package as it is shipped, and saves what came of them as FOLDER/shipped.npz.
"""

import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from play_benchmark import start

task, seed, folder, draw_every = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4])
episode = start(task, seed)
observations, outcomes = [episode.observe()], []
if draw_every > 1:
    # gym-aloha takes a fifth of a second to draw a step, so the steps in between get a blank.
    physics = episode.env._env.physics
    render, blank = physics.render, np.zeros((1, 1, 3), np.uint8)
    physics.render = lambda **view: blank if (len(outcomes) + 1) % draw_every else render(**view)
started = time.perf_counter()
for action in np.load(folder / "actions.npy"):
    outcomes.append(episode.step(action))
    observations.append(episode.observe())
seconds = time.perf_counter() - started
episode.env.close()

saved = {key: [observation[key] for observation in observations[::draw_every]] for key in observations[0]}
saved["observation.state"] = [observation["observation.state"] for observation in observations]
rewards, successes = zip(*outcomes, strict=True)
np.savez(folder / "shipped.npz", rewards=rewards, successes=successes, seconds=seconds, **saved)
