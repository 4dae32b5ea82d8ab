"""The pages of one experiment of 256 runs, and what it costs everyone else's. All in CPU time."""

import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fastapi.testclient import TestClient

from benchmarks.stocking import add_experiment
from benchmarks.timing import alone, figure, table
from pacact_backend.app import create_app
from pacact_backend.auth import service as auth
from pacact_backend.db.database import Database
from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import Experiment, Job, State
from pacact_backend.experiments.service import new_experiment
from pacact_backend.jobs import files, lifecycle, manifests
from pacact_backend.settings import Settings
from pacact_engine.planning.planner import make_plan
from pacact_engine.runtime.manifest import take_manifest
from pacact_engine.spec.resolve import resolve
from tests.made_up import write_result

_CONDITIONS = (6, 25, 50)
_OTHER_PAGES = ("/experiments", "/experiments/1", "/experiments/1/live", "/compare?experiments=1", "/queue")
_VIEWERS, _POLL_S, _WATCHED_S = 3, 2.0, 10.0


def _add_large(database: Database, home: Path, conditions: int, salt: str) -> tuple[int, Callable[[], None]]:
    """Add a running sweep whose last test is under way. Returns its id, and a call that finishes that test."""
    spec = resolve(
        {
            "task": "contour",
            "methods": ["act", "pac-act"],
            "seeds": list(range(1, 9)),
            "sweep": {"demos.episodes": list(range(10, 26))},
            "evaluation": {"conditions": [{"name": f"c{i}", "image_noise": i} for i in range(conditions)]},
        }
    )
    plan = make_plan(spec, salt=salt)
    last = plan.runs[-1].jobs["evaluate"]
    # The tests share one set of files, which would otherwise take minutes to write.
    shared = home.parent / f"episodes-{salt}"
    tested = write_result(plan.jobs[last], shared, 40, 200)
    manifest = take_manifest(shared)
    with database.write() as session:
        for job_id, job in plan.jobs.items():
            folder = files.attempt_folder(home, job_id, 1)
            folder.parent.mkdir(parents=True)
            is_test = job.stage == "evaluate"
            if is_test:
                folder.symlink_to(shared)
            else:
                folder.mkdir()
            if job_id != last:
                lifecycle.adopt(session, job_id, job, tested if is_test else write_result(job, folder))
                manifests.record(session, session.get_one(Job, job_id), manifest if is_test else {})
        experiment = new_experiment(session, spec, auth.OWNER_ID, "", None)
        lifecycle.start(session, experiment, plan)
        running = session.get_one(Job, last)
        running.state, running.attempt, experiment.state = State.RUNNING, 1, State.RUNNING

    def finish() -> None:
        with database.write() as session:
            lifecycle.finish(session, session.get_one(Job, last), lifecycle.Outcome("succeeded", tested))
            session.get_one(Experiment, experiment.id).state = State.RUNNING

    return experiment.id, finish


def _cpu_ms(call: Callable[[], object], repeats: int = 1) -> float:
    times_ms = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        times_ms.append(1e3 * (time.process_time() - started))
    return statistics.median(times_ms)


def _get(client: TestClient, path: str) -> None:
    client.get(path).raise_for_status()


def _waits_ms(client: TestClient, watched: int | None) -> dict[str, float]:
    """Return the other pages' mean time, while a few people open the `watched` experiment and keep it open.

    It is all the CPU time that the process spends while a page is awaited, so it includes the viewers' requests.
    """
    done = threading.Event()

    def watch(delay_s: float) -> None:
        path = f"/experiments/{watched}"
        while not done.wait(delay_s):
            _get(client, path)
            path, delay_s = f"/experiments/{watched}/live", _POLL_S

    viewers = [
        threading.Thread(target=watch, args=[_POLL_S * i / _VIEWERS])
        for i in range(_VIEWERS if watched else 0)
    ]
    for viewer in viewers:
        viewer.start()
    waits_ms: dict[str, list[float]] = {path: [] for path in _OTHER_PAGES}
    end = time.monotonic() + _WATCHED_S
    while time.monotonic() < end:
        for path in _OTHER_PAGES:
            waits_ms[path].append(_cpu_ms(partial(_get, client, path)))
    done.set()
    for viewer in viewers:
        viewer.join()
    return {path: statistics.fmean(own) for path, own in waits_ms.items()}


def _measure(client: TestClient, database: Database, home: Path, conditions: int) -> dict[str, float]:
    number, finish = _add_large(database, home, conditions, str(conditions))
    get, page = partial(_get, client), f"/experiments/{number}"
    return {
        "First view": _cpu_ms(lambda: get(page)),
        "A poll": _cpu_ms(lambda: get(f"{page}/live"), 15),
        "Its replay": _cpu_ms(lambda: get(f"/api/v1{page}/replay?pair=true")),
        "A worker records a finished test": _cpu_ms(finish),
        "The poll after that": _cpu_ms(lambda: get(f"{page}/live")),
        "Its next page of results": _cpu_ms(lambda: get(f"{page}?results=2")),
        "Compare, with every table in full": _cpu_ms(lambda: get(f"/compare?experiments={number}")),
    }


def main(home: Path) -> None:
    settings = Settings(home=home)
    database = open_database(settings)
    add_experiment(database, home, seeds=[1, 2, 3])
    with database.write() as session:
        headers = {"Authorization": f"Bearer {auth.issue(session, auth.OWNER_ID, auth.Kind.TOKEN)}"}
    client = TestClient(create_app(settings, database), base_url="http://localhost", headers=headers)
    for path in _OTHER_PAGES:
        _get(client, path)  # Loads the libraries and the templates.
    usual_ms = _waits_ms(client, None)
    number, finish = _add_large(database, home, _CONDITIONS[0], "watched")
    beside_ms = _waits_ms(client, number)
    finish()
    by_size = [_measure(client, database, home, conditions) for conditions in _CONDITIONS]

    alone(
        [
            (f"First view, {_CONDITIONS[0]} conditions", by_size[0]["First view"], "ms", 2000),
            (f"A poll, {_CONDITIONS[0]} conditions", by_size[0]["A poll"], "ms", 50),
        ]
    )
    table(
        ("CPU time", *(f"{conditions} conditions" for conditions in _CONDITIONS)),
        ([name, *(figure(times_ms[name], "ms") for times_ms in by_size)] for name in by_size[0]),
    )
    rows = []
    for path, usual in usual_ms.items():
        factor = beside_ms[path] / usual
        verdict = f"2×, {'met' if factor <= 2 else '**missed**'}"
        rows.append(
            [f"`{path}`", figure(usual, "ms"), figure(beside_ms[path], "ms"), f"{factor:.1f}×", verdict]
        )
    table(("Another page", "Usual", f"While {_VIEWERS} people watch it run", "Factor", "Target"), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "home"))
