"""The public benchmarks' own packages, in the home that `make peers` installs them into."""

import os
import subprocess
from pathlib import Path

import numpy as np

from pacact_engine.spec.tasks import TASKS
from tests.peers.environments import PEERS, QUIET

HOME = PEERS / "home"


def run_in_benchmark(task, *arguments, **variables):
    environment = TASKS[task].isolation.environment
    done = subprocess.run(
        [environment.interpreter(HOME), *map(str, arguments)],
        env={**environment.variables, **os.environ, **QUIET, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def play_as_shipped(task, seed, actions, folder, draw_every=1):
    np.save(folder / "actions.npy", actions)
    run_in_benchmark(task, Path(__file__).with_name("benchmark_side.py"), task, seed, folder, draw_every)
    with np.load(folder / "shipped.npz") as saved:
        return dict(saved)
