"""Jobs side by side: a sweep beside the same one job at a time, and a server's rate of `smoke` runs.

Usage: python -m benchmarks.many_cores [sweep] [rate] [--preset smoke] [--runs 100] [--baseline PACACT]

`--baseline`, or the variable BASELINE, is the `pacact` command of release 0.1.0. Its rate is steady, since it runs
one job at a time, so it is taken from fewer runs.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import alone, race, seconds, table
from pacact_engine.core.files import write_json
from tests.samples import PACACT
from tests.servers import client, running, wait_for

METHODS = ["act", "pac-act", "pac-act-plus"]
SEEDS_PER_EXPERIMENT = 20


def sweep(preset: str, runs: int, folder: Path) -> None:
    """Time `pacact run`, from its start until it has drawn its figures."""
    seeds = list(range(math.ceil(runs / len(METHODS))))
    write_json(
        folder / "spec.json", {"task": "contour", "preset": preset, "methods": METHODS, "seeds": seeds}
    )

    def run(name: str, *options: str) -> float:
        command = [PACACT, "run", folder / "spec.json", "--out", folder / name, *options]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    in_turn_s, side_by_side_s = run("in-turn", "--jobs", "1"), run("side-by-side")
    times = f"{side_by_side_s:.0f} s, against {in_turn_s:.0f} s one job at a time"
    title = f"A sweep of {len(seeds) * len(METHODS)} `{preset}` runs: {times}"
    alone([(title, 100 * side_by_side_s / in_turn_s, "%", 60)])


def runs_per_minute(pacact: str, runs: int, home: Path) -> float:
    """Time a server and its worker from the end of the one collection that all runs share."""
    seeds = range(math.ceil(runs / len(METHODS)))
    serve = [pacact, "serve", "--home", home, "--port", "0"]
    with running(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        url = next(found[0] for line in server.stdout if (found := re.search(r"http://[^/]+", line)))
        token = subprocess.check_output([pacact, "token", "create", "--home", home], text=True).strip()
        with client(url, token) as api:
            paths = []
            for first in range(0, len(seeds), SEEDS_PER_EXPERIMENT):
                own = list(seeds[first : first + SEEDS_PER_EXPERIMENT])
                spec = {"task": "contour", "preset": "smoke", "methods": METHODS, "seeds": own}
                paths.append(
                    f"/experiments/{api.post('/experiments', json=spec).raise_for_status().json()['id']}"
                )
            wait_for(
                lambda: api.get(paths[0]).json()["jobs"][0]["state"] == "succeeded", "the demonstrations"
            )
            started = time.monotonic()

            def states() -> set[str]:
                return {item["state"] for item in api.get("/experiments").json()["items"]}

            wait_for(lambda: not states() & {"queued", "running"}, "the runs", 7200, every_s=0.5)
            took_s = time.monotonic() - started
            if states() != {"succeeded"}:
                sys.exit(f"A run of {pacact} failed.")
    return 60 * len(seeds) * len(METHODS) / took_s


def rate(options: argparse.Namespace, folder: Path) -> None:
    """Compare our rate of runs with that of release 0.1.0, if it is at hand."""
    title = f"{options.runs} `smoke` runs on a server"
    ours = runs_per_minute(PACACT, options.runs, folder / "ours")
    if not options.baseline:
        table(("Path", "pacact"), [(title, f"{ours:.1f} runs/min")])
        return
    theirs = runs_per_minute(options.baseline, options.baseline_runs, folder / "theirs")
    race(f"0.1.0, from {options.baseline_runs} runs", [(title, theirs, ours, "runs/min", 2.5)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["sweep", "rate"])
    parser.add_argument("--preset", choices=["smoke", "quick"], default="smoke", help="of the sweep")
    parser.add_argument("--sweep-runs", type=int, default=12)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--baseline", default=os.environ.get("BASELINE"))
    parser.add_argument("--baseline-runs", type=int, default=6)
    options = parser.parse_args()
    if unknown := set(options.parts) - {"sweep", "rate"}:
        parser.error(f"There is no part {unknown.pop()}.")
    with tempfile.TemporaryDirectory() as scratch:
        if "sweep" in options.parts:
            sweep(options.preset, options.sweep_runs, Path(scratch))
        if "rate" in options.parts:
            rate(options, Path(scratch))


if __name__ == "__main__":
    main()
