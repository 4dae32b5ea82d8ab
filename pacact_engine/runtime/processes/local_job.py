"""The process of one job of a `pacact run`. A byte on its input asks it to save and stop.

It dies when that input closes, so it never outlives the run that holds its folder.
"""

import json
import os
import signal
import sys
import threading

from pacact_engine.core.stdout import flush_stdout
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.processes.attempt import (
    Order,
    context_for,
    event_sender,
    listen_for_stop,
    outcome_of,
)
from pacact_engine.runtime.runner import run_job


def _follow_input(stop: threading.Event) -> None:
    while os.read(0, 1):
        stop.set()
    os.kill(os.getpid(), signal.SIGKILL)


def main(order: Order) -> None:
    """Run the job, and send its events."""
    stop = listen_for_stop()
    threading.Thread(target=_follow_input, args=[stop], daemon=True).start()
    send = event_sender(order)
    context = context_for(order, send, stop)
    outcome = outcome_of(lambda: run_job(StageJob.model_validate(order["job"]), context))
    flush_stdout()
    send(outcome)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
