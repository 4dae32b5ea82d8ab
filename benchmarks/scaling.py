"""Every other page, export and command at the usual size and at ten times it."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.stocking import add_experiment
from benchmarks.timing import figure, median_ms, seconds, table
from pacact_backend.db.migrate import open_database
from pacact_backend.settings import Settings
from pacact_engine.analysis.figures.catalog import NAMES
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.data.writer import DatasetWriter, Written
from tests.samples import PACACT
from tests.servers import serving

_PAGES = ("", "/live", "/episodes", "/lineage")
_CALLS = (
    "summary",
    "comparison",
    "replay",
    "archive.zip",
    "figures/force-histogram.pdf",
    "figures/learning-curve.png",
)


def write_dataset(root: Path, episodes: int) -> None:
    """Of 100 frames each, from two 48 px cameras."""
    writer, rng = DatasetWriter(root, 10, "made up", {}, Written()), np.random.default_rng(0)
    images = np.indices((100, 48, 48, 3)).sum(axis=0).astype(np.uint8)
    for _ in range(episodes // 20):
        signals = {key: rng.random((100, 4), np.float32) for key in ("observation.state", "action")}
        writer.append([signals | {"observation.images.a": images, "observation.images.b": images}] * 20)


def command(*arguments: Any, **environment: str) -> tuple[float, float, str]:
    """Milliseconds, the most memory in MB that was not the file cache's, and the output."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out:
        process = psutil.Popen(
            [PACACT, *map(str, arguments)],
            stdout=out,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, (used := process.memory_info()).rss - used.shared)
            time.sleep(0.02)
        assert process.returncode == 0, arguments
        out.seek(0)
        return 1e3 * (time.perf_counter() - started), peak / 1e6, out.read().strip()


def measure(folder: Path, size: int) -> tuple[dict[str, float], dict[str, float]]:
    home, seeds, ms, mb = folder / "home", list(range(1, 3 * size + 1)), {}, {}
    write_dataset(folder / "set", 80 * size)
    ms["`pacact import`"], mb["`pacact import`"], dataset = command(
        "import", folder / "set", "--out", folder / "store"
    )
    spec = {"task": "offline", "dataset": dataset, "pretrain": {"updates": 50, "validations": 1}}
    (folder / "spec.json").write_text(json.dumps(spec))
    name = "`pacact run`, 50 updates on it"
    ms[name], mb[name], _ = command(
        "run", folder / "spec.json", "--out", folder / "run", "--reuse", folder / "store"
    )
    number, _ = add_experiment(open_database(Settings(home=home)), home, 200, seeds=seeds)
    with serving(home) as server:
        own, api = f"experiments/{number}", server.api

        def get(*paths: str) -> None:
            for path in paths:
                api.get(f"{server.url}/{path}").raise_for_status()

        blocks = [
            {"kind": "table", "name": "paired", "experiments": [number]},
            {"kind": "figure", "name": "convergence", "experiments": [number]},
        ]
        report = (
            api.post("/reports", json={"title": "Report", "blocks": blocks}).raise_for_status().json()["id"]
        )
        signed_in = {"PACACT_URL": server.url, "PACACT_TOKEN": api.headers["authorization"].split()[1]}
        ms["Uploading the dataset"], _, dataset = command(
            "import", shutil.make_archive(str(folder / "set"), "zip", folder / "set"), **signed_in
        )
        groups = {
            **{f"`/experiments/ID{page}`": [own + page] for page in _PAGES},
            "`/compare`": [f"compare?experiments={number}"],
            "The form with a clone, the queue, team, imports and reports": [
                f"experiments/new?clone={number}",
                "queue",
                "team",
                "imports",
                "reports",
            ],
            **{f"`{call}`": [f"api/v1/{own}/{call}"] for call in _CALLS},
            "All figures, for the screen": [f"api/v1/{own}/figures/{name}.json" for name in NAMES],
            "All tables, as CSV": [f"api/v1/{own}/tables/{name}.csv" for name in TABLES],
            "A report's page and PDF": [f"reports/{report}", f"api/v1/reports/{report}/export.pdf"],
            "A dataset's page and one episode": [
                f"datasets/{dataset}",
                f"api/v1/datasets/{dataset}/episodes/7",
            ],
            "`dataset.zip`": [f"api/v1/jobs/{dataset}/dataset.zip"],
        }
        get(f"api/v1/{own}/figures/success.png")  # Loads the libraries, and fills no cache.
        ms |= {title: 1e3 * seconds(partial(get, *paths)) for title, paths in groups.items()}
        ms["The form's preview"] = median_ms(
            lambda: api.post("/experiments/preview", json={"task": "contour", "seeds": seeds}), 1
        )
        for arguments in (["list"], ["show", number], ["results", number]):
            ms[f"`pacact {arguments[0]}`"] = command(*arguments, **signed_in)[0]
    for arguments in (["clean"], ["backup", folder / "all.zip"], ["restore", folder / "all.zip"]):
        ms[f"`pacact {arguments[0]}`"] = command(
            *arguments, "--home", folder / "new" if "restore" in arguments else home
        )[0]
    return ms, mb


with tempfile.TemporaryDirectory() as scratch:
    (usual_ms, usual_mb), (large_ms, large_mb) = (measure(Path(scratch, str(size)), size) for size in (1, 10))
table(
    ("Path", "Usual", "Ten times", "Growth"),
    (
        [name, figure(one, "ms"), figure(large_ms[name], "ms"), f"{large_ms[name] / one:.1f}×"]
        for name, one in usual_ms.items()
    ),
)
table(
    ("Memory", "80 episodes", "800 episodes"),
    ([name, figure(one, "MB"), figure(large_mb[name], "MB")] for name, one in usual_mb.items()),
)
