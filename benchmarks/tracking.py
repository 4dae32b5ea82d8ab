"""The dashboard beside MLflow's, each with one web process on SQLite."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.stocking import add_experiment, copy_experiment
from benchmarks.timing import alone, median_ms, race, seconds
from pacact_backend.auth import service as auth
from pacact_backend.db.database import Database
from pacact_backend.db.migrate import open_database
from pacact_backend.jobs import metrics
from pacact_backend.settings import Settings
from pacact_engine.runtime.context import Context
from tests.peers.environments import PEERS, QUIET
from tests.samples import PACACT, pacact
from tests.servers import free_port, program, running, wait_for

POINTS, STORED_STEPS, NAMES = 100_000, 2000, [f"m{index}" for index in range(10)]
VALUES = np.random.default_rng(0).random(POINTS).tolist()


@contextmanager
def started(
    command: list[Any], health: str, found: dict[str, float], **options: Any
) -> Iterator[httpx2.Client]:
    """Notes the time to its first answer, and at the end the size of the processes that it takes to answer."""
    port, begun = free_port(), time.perf_counter()
    quiet = {"env": os.environ | QUIET, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        running([*command, "--port", str(port)], **quiet) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False, **options) as http,
    ):
        wait_for(lambda: http.get(health).is_success, "the first answer", errors=httpx2.TransportError)
        found["start"] = time.perf_counter() - begun
        time.sleep(15)  # Both start helper processes, which would slow the first timings.
        yield http
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        listening = [one for one in family if any(link.laddr.port == port for link in one.net_connections())]
        launchers = {parent for one in listening for parent in one.parents()} & set(family)
        found["memory"] = sum(one.memory_info().rss for one in {*listening, *launchers}) / 1e6
        found["largest"] = max(one.memory_info().rss for one in listening) / 1e6


def first_chart_s(url: str, token: str | None = None) -> float:
    """The median of three new browsers."""

    def once() -> float:
        arguments = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        with playwright.chromium.launch(executable_path=program("chromium"), args=arguments) as browser:
            page = browser.new_page(extra_http_headers={"Authorization": f"Bearer {token}"} if token else {})
            line = page.locator(".js-plotly-plot .js-line").first
            return seconds(
                lambda: (page.goto(url, wait_until="commit"), line.wait_for(state="attached", timeout=90_000))
            )

    with sync_playwright() as playwright:
        return sorted(once() for _ in range(3))[1]


def mlflow(folder: Path) -> dict[str, float]:
    found: dict[str, float] = {}
    command = [PEERS / "mlflow/bin/mlflow", "server", "--workers", "1", "--artifacts-destination", folder]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]

    def call(path: str, **body: Any) -> Any:
        return http.post(f"/api/2.0/mlflow/{path}", json=body).raise_for_status().json()

    def run_with(points: list[tuple[str, int]]) -> str:
        run = call("runs/create", experiment_id="0", start_time=0)["run"]["info"]["run_id"]
        for first in range(0, len(points), 1000):
            batch = [
                {"key": k, "step": s, "value": VALUES[s], "timestamp": s}
                for k, s in points[first : first + 1000]
            ]
            call("runs/log-batch", run_id=run, metrics=batch)
        return run

    with started(command, "/health", {}) as http:
        long, short = (run_with([("loss", step) for step in range(count)]) for count in (POINTS, 200))
        stored = [(name, step) for step in range(STORED_STEPS) for name in NAMES]
        found["storing"] = len(stored) / seconds(lambda: run_with(stored))
        for _ in range(997):
            run_with([(name, 0) for name in NAMES[:6]])
    with started(command, "/health", found) as http:
        history = f"/api/2.0/mlflow/metrics/get-history?run_id={long}&metric_key=loss"
        assert len(http.get(history).json()["metrics"]) == POINTS
        found["whole"] = median_ms(lambda: http.get(history), 3, 0)
        thinned = "/ajax-api/2.0/mlflow/metrics/get-history-bulk-interval?metric_key=loss&max_results=320"
        thinned += f"&run_ids={long}"
        found["reduced"] = median_ms(lambda: http.get(thinned).raise_for_status())
        found["listing"] = median_ms(lambda: call("runs/search", experiment_ids=["0"], max_results=100))
        found["chart"] = first_chart_s(f"{http.base_url}/#/experiments/0/runs/{short}/model-metrics")
    return found


def store(database: Database, folder: Path, job_id: str) -> None:
    """As a job and its worker do: to the job's file, through a pipe's JSON, and twice a second to the database."""
    lines, due = list[str](), time.monotonic() + 0.5
    context = Context(folder, [], folder, lambda event: lines.append(json.dumps(event)), lambda: False)
    for step in range(STORED_STEPS):
        context.metrics(step, dict.fromkeys(NAMES, VALUES[step]))
        if time.monotonic() > due or step == STORED_STEPS - 1:
            due = time.monotonic() + 0.5
            with database.write() as session:
                metrics.append(session, job_id, map(json.loads, lines))
            lines.clear()


def ours(home: Path) -> dict[str, float]:
    database = open_database(Settings(home=home))
    (long, jobs), (short, _) = (
        add_experiment(database, home),
        add_experiment(database, home, 200, name="short"),
    )
    copy_experiment(database, short, 998)
    with database.write() as session:
        metrics.append(
            session, jobs[1], ({"step": s, "values": {"imitation/l1": v}} for s, v in enumerate(VALUES))
        )
        token = auth.issue(session, auth.OWNER_ID, auth.Kind.TOKEN)
    found = {"storing": STORED_STEPS * len(NAMES) / seconds(lambda: store(database, home, jobs[0]))}
    with started(
        [PACACT, "serve", "--home", home], "/healthz", found, headers={"Authorization": f"Bearer {token}"}
    ) as http:

        def get_ms(path: str) -> float:
            return median_ms(lambda: http.get(f"/api/v1/{path}").raise_for_status())

        assert len(http.get(f"/api/v1/jobs/{jobs[1]}/metrics").json()["imitation/l1"]["values"]) == POINTS
        found["whole"] = get_ms(f"jobs/{jobs[1]}/metrics")
        found["reduced"] = get_ms(f"experiments/{long}/figures/learning-curve.json")
        found["listing"] = get_ms("experiments?size=100")
        found["chart"] = first_chart_s(f"{http.base_url}/experiments/{short}", token)
        copy_experiment(database, short, 9000)
        found["listing more"] = get_ms("experiments?size=100")
    return found


with tempfile.TemporaryDirectory() as name:
    mine, theirs = ours(Path(name, "home")), mlflow(Path(name))
paths = {
    "whole": ("A 100,000-point curve, whole", "ms", 10),
    "reduced": ("The same, reduced for a chart", "ms", 5),
    "storing": ("Storing metrics", "points/s", 10),
    "listing": ("Listing 100 of 1,000 experiments", "ms", 3),
    "start": ("Start to first answer", "s", 2),
    "chart": ("First chart in a cold browser", "s", 2),
    "memory": ("Memory of the web process, after all that", "MB", 2),
}
race("MLflow", [(path, theirs[key], mine[key], unit, target) for key, (path, unit, target) in paths.items()])
alone(
    [
        ("Listing 100 of 10,000", mine["listing more"], "ms", round(2 * mine["listing"], 1)),
        ("`pacact --help`", median_ms(lambda: pacact("--help")), "ms", 300),
    ]
)
print(f"MLflow's answering process alone, without its launcher, held {theirs['largest']:.0f} MB.")
