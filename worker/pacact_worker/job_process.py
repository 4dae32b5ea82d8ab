"""The process that runs one attempt of one job, fresh or forked. It knows no database.

Its argument is a JSON object of paths and the job. Events go as JSON lines, the last of them the outcome, to
a pipe of their own. Standard output and error are the job's log, so any package may print at any time.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pacact_backend.store.errors import StoreError
from pacact_engine.core.hardware import thread_count
from pacact_engine.core.stdout import flush_stdout
from pacact_engine.core.wording import counted
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.capacity import fewer_threads
from pacact_engine.runtime.context import Context, Event
from pacact_engine.runtime.processes.attempt import (
    Order,
    context_for,
    event_sender,
    listen_for_stop,
    outcome_of,
)
from pacact_engine.runtime.runner import run_job
from pacact_worker.guard import guard_fork

_LAST_WORDS = {"succeeded": "Finished", "stopped": "Saved and stopped"}


class WorkerOrder(Order):
    """What a worker tells a job's process."""

    transfers: str | None
    """The file that lists what to fetch from a bucket."""
    silence_s: float
    """How long the worker may be silent before the guard kills the job."""
    earlier_threads: int | None


def _inherit(folder: Path) -> None:
    """Start from a copy of the latest earlier attempt, and drop the earlier ones."""
    earlier = sorted(
        (attempt for attempt in folder.parent.glob("[0-9]*") if int(attempt.name) < int(folder.name)),
        key=lambda attempt: int(attempt.name),
    )
    partial = folder.with_name(f".{folder.name}")
    partial.mkdir(parents=True, exist_ok=True)
    if earlier:
        shutil.copytree(earlier[-1], partial, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    partial.rename(folder)
    for attempt in earlier:
        shutil.rmtree(attempt, ignore_errors=True)


@contextmanager
def _files(order: WorkerOrder, context: Context) -> Iterator[None]:
    """Give the job its inputs and its earlier work, and see that what it makes within the block is kept."""
    if order["transfers"]:
        from pacact_worker.transfers import transferring  # Only a job with a bucket loads the library for it.

        with transferring(Path(order["transfers"]), context):
            yield
    else:
        _inherit(context.folder)
        yield


def _attempt(order: WorkerOrder, context: Context) -> Event:
    store_errors = []

    def work() -> dict[str, Any]:
        try:
            with _files(order, context):
                return run_job(StageJob.model_validate(order["job"]), context)
        except StoreError as error:
            store_errors.append(error)
            raise

    outcome = outcome_of(work)
    # The store's trouble is not the job's fault, so the job is tried again.
    return outcome | {"kind": "lost"} if store_errors else outcome


def main(order: WorkerOrder) -> None:
    """Run the attempt, and send its events."""
    stop = listen_for_stop()
    send = event_sender(order)

    def emit(event: Event) -> None:
        if event["type"] == "log":
            print(time.strftime("%H:%M:%S"), event["message"], file=sys.stderr, flush=True)
        else:
            send(event)

    context = context_for(order, emit, stop)
    threads = thread_count()
    context.log(
        f"Attempt {context.folder.name} started as process {os.getpid()}, with {counted(threads, 'thread')}"
    )
    if order["earlier_threads"] and order["earlier_threads"] > threads:
        context.log(fewer_threads(order["earlier_threads"], threads))
    outcome = _attempt(order, context)
    context.log(_LAST_WORDS.get(outcome["kind"]) or outcome["error"])
    # The worker kills this process once it has the outcome.
    flush_stdout()
    send(outcome)


def guarded(order: WorkerOrder) -> int:
    """Turn a fork of the fork server into a guard, and run the attempt in a fork of that."""
    return guard_fork(order["silence_s"], lambda: main(order), order["events_fd"])


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
