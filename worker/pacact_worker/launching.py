"""Starting a job's process under its guard."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import IO

from pacact_engine.runtime.capacity import Share
from pacact_engine.runtime.processes.attempt import API_KEY_VARIABLE
from pacact_engine.runtime.processes.forking import ForkServer, Process
from pacact_worker import guard, job_process
from pacact_worker.job_process import WorkerOrder


@dataclass(frozen=True)
class Placement:
    """Where on the worker's machine an experiment's job runs."""

    share: Share
    earlier_threads: int | None
    """Of the job's previous attempt."""
    fork_server: ForkServer | None


def launch(order: WorkerOrder, api_key: str, log_file: IO[bytes], placement: Placement | None) -> Process:
    """Start the job, and return its guard, which leads the group of both. Without a placement it is on demand."""
    variables = {API_KEY_VARIABLE: api_key}
    if placement:
        variables |= placement.share.variables
    if placement and placement.fork_server:
        entry = f"{job_process.__name__}:{job_process.guarded.__name__}"
        return placement.fork_server.start(entry, order, variables, log_file.fileno(), log_file.fileno())
    job = [sys.executable, "-P", "-m", job_process.__name__, json.dumps(order)]
    return subprocess.Popen(
        [sys.executable, "-I", "-S", guard.__file__, str(order["silence_s"]), *job],
        stdin=subprocess.PIPE,
        stdout=log_file,
        stderr=log_file,
        pass_fds=[order["events_fd"]],
        start_new_session=True,
        env=os.environ | variables,
    )
