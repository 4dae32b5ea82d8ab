"""Running the page's specs at one commit: two at a time, each on one thread, so that compute can be compared."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.core.layout import PLAN

ROOT = Path(__file__).parents[2]
_RUNS_AT_ONCE = 2


def _git(*arguments: str) -> str:
    return subprocess.run(
        ["git", *arguments], cwd=ROOT, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit_folder() -> Path:
    """Return the folder for the present commit's runs. Starting again resumes them, and a new commit starts anew."""
    if changes := _git("status", "--short", "--", "pacact_engine", "examples"):
        raise PacactError(f"Results are run from a commit. Commit or undo these changes first:\n{changes}")
    return ROOT / "runs/results" / _git("rev-parse", "--short=12", "HEAD")


def _run(spec: Path, parent: Path) -> bool:
    """Run or resume one spec, with whatever stages the others have finished. Return whether it succeeded."""
    folder, log = parent / spec.stem, parent / f"{spec.stem}.log"
    command = [sys.executable, "-m", "pacact_engine", "run", str(spec), "--out", str(folder), "--jobs", "1"]
    for plan in sorted(parent.glob(f"*/{PLAN}")):
        if plan.parent != folder:
            command += ["--reuse", str(plan.parent)]
    print(f"Running {spec.name}. Its log is {log}", flush=True)
    with log.open("a") as output:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        status = subprocess.run(command, cwd=ROOT, env=environment, stdout=output, stderr=output).returncode
    print(f"{spec.name} {'FAILED' if status else 'finished'}", flush=True)
    return status == 0


def run_specs(specs: list[Path], parent: Path) -> list[Path]:
    """Run each spec into a folder of its name, and return those that failed."""
    parent.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(_RUNS_AT_ONCE) as pool:
        succeeded = list(pool.map(partial(_run, parent=parent), specs))
    return [spec for spec, has_succeeded in zip(specs, succeeded, strict=True) if not has_succeeded]
