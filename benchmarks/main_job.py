"""Times the main job as a user meets it: a new server and home for each seed, from submission to results.

Usage: python -m benchmarks.main_job SPEC [--keep FOLDER]. Prints one table row for each seed and variant.
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from pacact_engine.analysis.statistics import rate
from pacact_engine.spec.reading import read_file
from pacact_engine.spec.resolve import resolve
from tests.servers import Server, serving


def resident_bytes(pid: int) -> int:
    """Of the server and all its descendants. Shared pages count once for each process."""
    total, server = 0, psutil.Process(pid)
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def unsaved_s(server: Server) -> float:
    """The work that a kill would lose now: since the running job last saved its state, or started."""
    with suppress(FileNotFoundError):
        for job in server.home.glob("jobs/*/*/job.json"):
            if not job.with_name("result.json").exists():
                return time.time() - max(path.stat().st_mtime for path in (job, *job.parent.glob("resume*")))
    return 0.0


def measure(spec: dict[str, object], home: Path) -> tuple[list[dict[str, Any]], float, int, float]:
    """The completion rows, the seconds, the most memory, and the most seconds of work that were ever unsaved."""
    with serving(home) as server:
        started, peak, oldest_s = time.monotonic(), 0, 0.0
        experiment = server.submit(spec)
        while server.show(experiment)["state"] in ("queued", "running"):
            peak = max(peak, resident_bytes(server.process.pid))
            oldest_s = max(oldest_s, unsaved_s(server))
            time.sleep(1)
        rows = server.api.get(f"/experiments/{experiment}/summary").json()["results"]
        seconds = time.monotonic() - started
        if error := server.show(experiment)["error"]:
            sys.exit(error)
    return [row for row in rows if row["protocol"] == "completion"], seconds, peak, oldest_s


def report(rows: list[dict[str, Any]], seconds: float, peak: int, oldest_s: float) -> None:
    for row in rows:
        success = rate(row["successes"], row["episodes"])
        cells = [
            row["seed"],
            row["variant"],
            f"{success.count}/{success.n} ({success.low:.0f}–{success.high:.0f}%)",
            f"{row['mean_steps']:.1f}",
            f"{row['max_peak_force_n']:.1f}",
            f"{seconds:.0f} s",
            f"{peak / 1e9:.2f} GB",
            f"{oldest_s:.0f} s",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep each seed's home")
    arguments = parser.parse_args()
    spec = resolve(read_file(arguments.spec))
    print(
        "| Seed | Variant | Success (95% CI) | Mean steps | Largest peak (N) | Experiment's time | Memory | Unsaved |"
    )
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.keep:
            arguments.keep.mkdir(parents=True)
        for seed in spec.seeds:
            home = (arguments.keep or Path(scratch)).resolve() / str(seed)
            report(*measure(spec.dump() | {"seeds": [seed]}, home))


if __name__ == "__main__":
    main()
