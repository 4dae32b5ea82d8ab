"""The inside of a job's process. Its events go down a pipe as JSON lines, the last of them the outcome."""

import json
import os
import signal
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

from pacact_engine.core.errors import PacactError
from pacact_engine.runtime.context import Context, Event, StoppedError
from pacact_engine.runtime.processes.signals import STOP_SIGNALS

API_KEY_VARIABLE = "PACACT_JOB_API_KEY"
"""A policy server's key comes in the environment, since anyone on the machine can read the arguments."""


class Order(TypedDict):
    """What a job's process is told. The paths are those of its `Context`."""

    job: dict[str, Any]
    folder: str
    inputs: list[str]
    cache: str
    checkpoint_interval_s: float
    events_fd: int


def listen_for_stop() -> threading.Event:
    """Return an event that any of the stop signals sets."""
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    # A forked process starts with them blocked, so that none is lost before this point.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return stop


def event_sender(order: Order) -> Callable[[Event], None]:
    """Return the function that sends an event to whoever started this process."""
    os.set_inheritable(order["events_fd"], False)
    pipe = os.fdopen(order["events_fd"], "w", buffering=1)
    writing = threading.Lock()  # Transfers show their progress from several threads.

    def send(event: Event) -> None:
        with writing:
            pipe.write(json.dumps(event) + "\n")

    return send


def context_for(order: Order, emit: Callable[[Event], None], stop: threading.Event) -> Context:
    """Return the context in which the ordered job runs."""
    return Context(
        folder=Path(order["folder"]),
        inputs=[Path(folder) for folder in order["inputs"]],
        cache=Path(order["cache"]),
        emit=emit,
        stop_requested=stop.is_set,
        checkpoint_interval_s=order["checkpoint_interval_s"],
        api_key=os.environ.pop(API_KEY_VARIABLE, ""),
    )


def outcome_of(work: Callable[[], dict[str, Any]]) -> Event:
    """Do the work, which returns a job's result, and return the event that says how it ended."""
    try:
        return {"type": "outcome", "kind": "succeeded", "result": work()}
    except StoppedError:
        return {"type": "outcome", "kind": "stopped"}
    except PacactError as error:
        return {"type": "outcome", "kind": "failed", "error": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"type": "outcome", "kind": "failed", "error": f"{type(error).__name__}: {error}"[:2000]}
