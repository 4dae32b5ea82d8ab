"""The public benchmarks, beside their peers. With `--brief` it only shows that the suite runs."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import race, seconds
from pacact_engine.core.files import read_json
from pacact_engine.runtime.local import import_into
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.rollout import Observe, rollout
from tests.peers.benchmark_packages import HOME, play_as_shipped
from tests.peers.environments import run_peer

BRIEF = "--brief" in sys.argv
LEROBOT_NAMES = {"aloha-transfer": ("aloha", "AlohaTransferCube-v0"), "pusht": ("pusht", "PushT-v0")}
REPLAN_STEPS = 8


def tested_steps_per_s(task: str, episodes: int, chunk_size: int, folder: Path) -> tuple[float, float]:
    """Time both whole commands on one ACT of LeRobot's default size. Its weights are random, so it never succeeds."""
    info, checkpoint = TASKS[task], folder / "checkpoint"
    shapes = info.observed(Recipe().scene)
    writer = Path(__file__).with_name("lerobot_act.py")
    run_peer("lerobot", "python", writer, checkpoint, json.dumps(shapes), chunk_size)
    episodes, their_horizon = (1, 3) if BRIEF else (episodes, info.horizon)

    kind, name = LEROBOT_NAMES[task]
    options = [f"--policy.path={checkpoint}", f"--output_dir={folder / 'theirs'}"]
    options += [f"--env.type={kind}", f"--env.task={name}", f"--env.episode_length={their_horizon}"]
    options += [f"--eval.n_episodes={episodes}", f"--eval.batch_size={episodes}"]
    theirs_s = seconds(lambda: run_peer("lerobot", "lerobot-eval", *options))

    method = {"method": "act", "checkpoint": import_into(folder / "store", checkpoint).id}
    spec = {
        "task": task,
        "methods": [method],
        "seeds": [0],
        "evaluation": {"episodes": episodes, "conditions": []},
    }
    (folder / "spec.json").write_text(json.dumps(spec))
    command = [sys.executable, "-m", "pacact_engine", "run", folder / "spec.json"]
    command += ["--out", folder / "ours", "--reuse", folder / "store"]
    ours_s = seconds(lambda: subprocess.run(command, stdout=sys.stderr, check=True))
    (row,) = read_json(folder / "ours" / "summary.json")["results"]
    return episodes * their_horizon / theirs_s, row["readings"] / ours_s


class Watching:
    """Plays given actions in every environment, and looks at the cameras as often as a chunking policy would."""

    def __init__(self, actions: np.ndarray) -> None:
        self._actions = enumerate(actions)

    def act(self, ids: np.ndarray, observe: Observe) -> np.ndarray:
        now, action = next(self._actions)
        if now % REPLAN_STEPS == 0:
            observe(ids)
        return np.tile(action, (len(ids), 1))


def robosuite_steps_per_s(folder: Path) -> tuple[float, float]:
    """Time one demonstration's actions in robosuite's own loop, and in a batch of ours. Neither counts its start."""
    ids, steps = np.arange(2 if BRIEF else 8), 8 if BRIEF else 80
    task, seeds = make_task("robosuite-square", len(ids), Recipe()), np.zeros_like(ids)
    task.reset(ids, seeds)
    task.observe(ids)
    script, actions = task.demonstrator(seeds, Demos()), []
    for now in range(steps):
        executed = script(ids, now)[1]
        task.step(ids, executed)
        actions.append(executed[0])
    theirs_s = float(play_as_shipped("robosuite-square", 0, np.array(actions), folder)["seconds"])
    task.reset(ids, seeds)
    played = []
    ours_s = seconds(lambda: played.extend(rollout(task, Watching(np.array(actions)), ids, steps)))
    return steps / theirs_s, sum(len(transition.ids) for transition in played) / ours_s


os.environ["PACACT_HOME"] = str(HOME)
os.environ.update({**TASKS["aloha-transfer"].isolation.environment.variables, **os.environ})
with tempfile.TemporaryDirectory() as name:
    aloha = tested_steps_per_s("aloha-transfer", 10, 100, Path(name, "aloha"))
    pusht = tested_steps_per_s("pusht", 100, 8, Path(name, "pusht"))
    race(
        "`lerobot-eval`",
        [
            ("Testing ACT on `aloha-transfer`: 10 episodes, chunks of 100", *aloha, "steps/s", 20),
            ("Testing ACT on `pusht`: 100 episodes, chunks of 8", *pusht, "steps/s", 2),
        ],
    )
    rates = robosuite_steps_per_s(Path(name))
    race("robosuite's loop", [(f"Square with both cameras, chunks of {REPLAN_STEPS}", *rates, "steps/s", 4)])
