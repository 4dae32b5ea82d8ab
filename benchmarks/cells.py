"""Train `pac-act-plus` in cells of three arms and three parts, at `quick` and from images, with nothing tuned.

    pip download --no-deps robosuite==1.5.2 example-robot-data==6.0.0 --dest WHEELS
    python -m benchmarks.cells WHEELS --out runs/cells

The arms come from those wheels, which are only unpacked. Each run uses one thread. Run it again to resume.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import zipfile
from itertools import product
from pathlib import Path, PurePosixPath
from runpy import run_path
from typing import NamedTuple

import yaml

PARTS = ("plate", "dome", "groove")
_MAKE_PARTS = Path(__file__).parent.parent / "examples" / "cell" / "make_parts.py"


class ArmSource(NamedTuple):
    wheel: str
    folder: str
    """The end of its folder's path in the wheel."""
    robot: str
    flange: str


ARMS = {
    "ur5e": ArmSource("robosuite-*.whl", "assets/robots/ur5e/", "robot.xml", "right_hand"),
    "panda": ArmSource("robosuite-*.whl", "assets/robots/panda/", "robot.xml", "right_hand"),
    "xarm7": ArmSource("example_robot_data-*.whl", "robots/xarm_description/", "urdf/xarm7.urdf", "link_eef"),
}


def write_cell(wheels: Path, arm: str, part: str, folder: Path) -> None:
    """Write a cell that names its files and its flange, and leaves all else at its default."""
    source = ARMS[arm]
    with zipfile.ZipFile(next(wheels.glob(source.wheel))) as wheel:
        for name in wheel.namelist():
            inside = PurePosixPath(name.partition(source.folder)[2])
            if inside.suffix in (".xml", ".urdf", ".stl"):
                (folder / arm / inside).parent.mkdir(parents=True, exist_ok=True)
                (folder / arm / inside).write_bytes(wheel.read(name))
    run_path(str(_MAKE_PARTS))["write_part"](part, folder)
    cell = {"robot": f"{arm}/{source.robot}", "flange": source.flange, "part": {"mesh": f"{part}.stl"}}
    (folder / "cell.yaml").write_text(yaml.safe_dump(cell | {"path": f"{part}.csv"}))


def train(folder: Path, spec: dict[str, object]) -> float:
    """Run or resume the spec in a cell. Return the CPU seconds of all its sittings, the import among them."""
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    command = ["run", folder / "spec.yaml", "--cell", folder / "cell", "--out", folder / "run"]
    spent, before = folder / "cpu-seconds.txt", resource.getrusage(resource.RUSAGE_CHILDREN)
    try:
        with (folder / "log.txt").open("a") as log:
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            subprocess.run(
                [sys.executable, "-m", "pacact_engine", *command], env=environment, stdout=log, check=True
            )
    finally:
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        with spent.open("a") as file:
            print(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, file=file)
    return sum(map(float, spent.read_text().split()))


def report(name: str, folder: Path, cpu_s: float) -> None:
    """Print a line for each tested policy."""
    for row in json.loads((folder / "run" / "summary.json").read_text())["results"]:
        print(
            f"{name:13} {row['variant']:22} {row['protocol']:10} {row['condition']:14} "
            f"{row['successes']}/{row['episodes']} succeeded, "
            f"peak {row['max_peak_force_n']:.1f} N of {row['max_limit_n']:g}, {cpu_s / 60:.1f} CPU-minutes in all",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("wheels", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--all", action="store_true", help="Every part on every arm, not one part on each.")
    parser.add_argument("--only", nargs="+", metavar="ARM-PART", help="Such as panda-dome.")
    parser.add_argument("--method", default="pac-act-plus")
    parser.add_argument("--seed", type=int, default=22)
    given = parser.parse_args()
    pairs = product(ARMS, PARTS) if given.all else zip(ARMS, PARTS, strict=True)
    for name in given.only or map("-".join, pairs):
        folder = given.out / name
        if not (folder / "cell" / "cell.yaml").exists():
            write_cell(given.wheels, *name.split("-"), folder / "cell")
        spec = {"name": name, "task": "cell", "methods": [given.method], "seeds": [given.seed]}
        report(name, folder, train(folder, spec))


if __name__ == "__main__":
    main()
