"""Many real trials, and a large dataset of real demonstrations. All in CPU time."""

import io
import tempfile
import time
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from fastapi.testclient import TestClient

from benchmarks.timing import figure, table
from pacact_backend.app import create_app
from pacact_backend.auth import service as auth
from pacact_backend.db.migrate import open_database
from pacact_backend.settings import Settings
from tests.lerobot_files import zipped
from tests.running import run_queued
from tests.service.store_lab import API, StoreLab
from tests.teleoperated import episodes, written

_TRIALS, _SAMPLES, _EPISODES = 300, 30_000, 2000


def _trials_zip() -> bytes:
    samples = np.column_stack(
        [np.arange(_SAMPLES) / 1000, np.random.default_rng(0).normal(0, 1, (_SAMPLES, 6))]
    )
    np.savetxt(log := io.BytesIO(), samples, "%.4f", ",", header="time_s,fx,fy,fz,tx,ty,tz", comments="")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        rows = [
            f"{number},{'success' if number % 3 else 'time-out'},{20 + number % 9}"
            for number in range(_TRIALS)
        ]
        archive.writestr("trials.csv", "\n".join(["trial,outcome,duration_s", *rows]))
        for number in range(_TRIALS):
            archive.writestr(f"force_{number}.csv", log.getvalue())
    return content.getvalue()


def _row(title: str, call: Callable[[], Any]) -> list[str]:
    started = time.process_time()
    if (response := call()) is not None:
        response.raise_for_status()
    return [title, figure(1e3 * (time.process_time() - started), "ms")]


def _trial_rows(lab: StoreLab) -> list[list[str]]:
    client = lab.client
    lab.submit()
    lab.work()
    job = lab.jobs(1)[1]
    for page in ("/experiments/1", "/compare?experiments=1", f"/trials/{job}"):
        client.get(page)  # Compiles the templates.
    add = partial(
        client.post, f"{API}/jobs/{job}/trials/folder", params={"name": "large"}, content=_trials_zip()
    )
    pages = {
        "The phone's page": f"/trials/{job}",
        "The experiment's page, after a new trial": "/experiments/1",
        "Its poll": "/experiments/1/live",
        "Its tables": "/compare?experiments=1",
        "Its force histogram": f"{API}/experiments/1/figures/force-histogram.json",
    }
    return [
        _row(f"Add {_TRIALS} trials, each with {_SAMPLES:,} samples of six axes", add),
        _row("Add one more", partial(client.post, f"{API}/jobs/{job}/trials", data={"outcome": "success"})),
        *(_row(title, partial(client.get, path)) for title, path in pages.items()),
    ]


def _dataset_rows(lab: StoreLab, folder: Path) -> list[list[str]]:
    client = lab.client
    frames = written(folder, episodes(_EPISODES, fps=30), fps=30).lengths.sum()
    job = client.post(f"{API}/imports", content=zipped(folder)).json()["id"]
    run_queued(lab.database)
    wanted = {"name": "curated", "sources": [{"id": job, "leave_out": [1]}]}
    title = f"The page of a dataset of {_EPISODES:,} episodes and {frames:,} frames, without cameras"
    return [
        _row(title, partial(client.get, f"/datasets/{job}")),
        _row("Its flags", partial(client.get, f"{API}/datasets/{job}/flags")),
        _row("Ask for a new dataset from it", partial(client.post, f"{API}/datasets", json=wanted)),
        _row("Make that, in a worker", partial(run_queued, lab.database)),
    ]


def main() -> None:
    """Print the table."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(home=Path(scratch, "home"))
        database = open_database(settings)
        with database.write() as session:
            headers = {"Authorization": f"Bearer {auth.issue(session, auth.OWNER_ID, auth.Kind.TOKEN)}"}
        client = TestClient(create_app(settings, database), base_url="http://localhost", headers=headers)
        lab = StoreLab(client, database)
        table(("Path", "CPU time"), [*_trial_rows(lab), *_dataset_rows(lab, Path(scratch, "dataset"))])


if __name__ == "__main__":
    main()
