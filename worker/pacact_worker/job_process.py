"""The fresh interpreter that runs one attempt of one job. It knows no database.

Its argument is a JSON object of paths and the job. Events go as JSON lines, the last of them the outcome, to
a pipe of their own. Standard output and error are the job's log, so any package may print at any time.
"""

import json
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pacact_backend.store.errors import StoreError
from pacact_engine.core.errors import PacactError
from pacact_engine.core.stdout import flush_stdout
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context, Event, StoppedError
from pacact_engine.runtime.runner import run_job

API_KEY_VARIABLE = "PACACT_JOB_API_KEY"
"""A policy server's key comes in the environment, since anyone on the machine can read the arguments."""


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
def _files(order: dict[str, Any], context: Context) -> Iterator[None]:
    """Give the job its inputs and its earlier work, and see that what it makes within the block is kept."""
    if order["transfers"]:
        from pacact_worker.transfers import transferring  # Only a job with a bucket loads the library for it.

        with transferring(Path(order["transfers"]), context):
            yield
    else:
        _inherit(context.folder)
        yield


def _attempt(order: dict[str, Any], context: Context) -> dict[str, Any]:
    try:
        with _files(order, context):
            result = run_job(StageJob.model_validate(order["job"]), context)
    except StoppedError:
        context.log("Saved and stopped")
        return {"kind": "stopped"}
    except StoreError as error:
        context.log(str(error))
        return {"kind": "lost", "error": str(error)}
    except PacactError as error:
        context.log(str(error))
        return {"kind": "failed", "error": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"kind": "failed", "error": f"{type(error).__name__}: {error}"[:2000]}
    context.log("Finished")
    return {"kind": "succeeded", "result": result}


def main(order: dict[str, Any]) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    os.set_inheritable(order["events_fd"], False)
    events = os.fdopen(order["events_fd"], "w", buffering=1)
    writing = threading.Lock()  # Transfers show their progress from several threads.

    def emit(event: Event) -> None:
        if event["type"] == "log":
            print(time.strftime("%H:%M:%S"), event["message"], file=sys.stderr, flush=True)
        else:
            with writing:
                events.write(json.dumps(event) + "\n")

    source = list(map(Path, order["inputs"]))
    context = Context(
        Path(order["folder"]), source, Path(order["cache"]), emit, stop.is_set, order["checkpoint_interval_s"]
    )
    context.api_key = os.environ.pop(API_KEY_VARIABLE, "")
    context.log(f"Attempt {context.folder.name} started")
    outcome = _attempt(order, context)
    # The worker kills this process once it has the outcome.
    flush_stdout()
    emit({"type": "outcome", **outcome})


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
