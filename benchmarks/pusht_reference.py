"""One seed of examples/pusht.yaml, and Stable-Baselines3's PPO given the same time. `--brief` runs `smoke`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import seconds, table
from pacact_engine.core.files import read_json
from pacact_engine.spec.reading import read_file
from pacact_engine.spec.resolve import resolve
from tests.peers.benchmark_packages import HOME
from tests.peers.environments import run_peer

spec = read_file(Path(__file__).parent.parent / "examples" / "pusht.yaml") | {
    "seeds": [0],
    "evaluation": {"conditions": []},
}
if "--brief" in sys.argv:
    spec |= {"preset": "smoke", "methods": ["act"]}
evaluation = resolve(spec).recipe.evaluation

os.environ["PACACT_HOME"] = str(HOME)
with tempfile.TemporaryDirectory() as name:
    Path(name, "spec.json").write_text(json.dumps(spec))
    command = [
        sys.executable,
        "-m",
        "pacact_engine",
        "run",
        Path(name, "spec.json"),
        "--out",
        Path(name, "run"),
    ]
    took_s = seconds(lambda: subprocess.run(command, stdout=sys.stderr, check=True))
    rows = read_json(Path(name, "run", "summary.json"))["results"]

peer = Path(__file__).with_name("sb3_pusht.py")
printed = run_peer("sb3", "python", peer, took_s, evaluation.first_seed, evaluation.episodes)
rows.append({"variant": "Stable-Baselines3's PPO", **json.loads(printed.splitlines()[-1])})
cells = ("{variant}", "{successes}/{episodes}", "{mean_benchmark_score:.3f}", "{environment_steps:,}")
table(("Method", "Successes", "Score", "RL steps"), ([cell.format(**row) for cell in cells] for row in rows))
print(
    f"Our whole experiment took {took_s / 60:.1f} minutes. The peer trained for as long, without demonstrations."
)
