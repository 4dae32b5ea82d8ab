"""The peers, each in the environment that `make peers` builds for it."""

import json
import os
import subprocess
from pathlib import Path

PEERS = Path(os.environ.get("PEERS", ".peers")).absolute()
QUIET = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_MODE": "disabled",
    "PYTHONPATH": "",
    "PYTHONDONTWRITEBYTECODE": "",
}


def run_peer(peer, program, *arguments):
    done = subprocess.run(
        [PEERS / peer / "bin" / program, *map(str, arguments)],
        env=os.environ | QUIET,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def lerobot(function, **arguments):
    side = Path(__file__).with_name("lerobot_side.py")
    return run_peer("lerobot", "python", side, function, json.dumps(arguments, default=str))
