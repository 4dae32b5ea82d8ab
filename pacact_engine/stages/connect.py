"""Connect: check that a policy server gives usable actions, before any episode counts against it."""

from contextlib import closing
from typing import Any

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Observation
from pacact_engine.core.files import write_json
from pacact_engine.core.layout import SERVER
from pacact_engine.interop.openpi.client import FAULTS, Connection, explain, redacted
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.servers import Server
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task

FIRST_ANSWER_S = 600.0
"""A JAX server compiles its model on the first observation, which takes minutes."""


def _first_observation(job: StageJob, memory: tuple[int, int]) -> Observation:
    """Return what the task shows at the start of an episode, without a batch axis."""
    task = make_task(job.task, 1, job.recipe, memory=memory)
    ids = np.arange(1)
    task.reset(ids, np.zeros(1, np.int64))
    return {key: values[0] for key, values in task.observe(ids).items()}


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Send the server one observation, and keep what a test needs in order to call it."""
    server = Server.model_validate(job.arguments["server"]).with_api_key(context.api_key)
    try:
        # Reporting progress is what lets the job be cancelled while it waits.
        with closing(Connection(server, waiting=lambda: context.progress(0, 1, dict))) as connection:
            context.log(f"The server says of itself: {redacted(repr(connection.metadata), server):.1000}")
            observation = _first_observation(job, (connection.tip_history, connection.observation_steps))
            context.log(f"Waiting up to {FIRST_ANSWER_S / 60:g} minutes for its first answer")
            actions = connection.infer(observation, TASKS[job.task].action_size, FIRST_ANSWER_S)
    except FAULTS as error:
        name = job.arguments["name"]
        cause = explain(error, server)
        raise PacactError(f"The policy server {name} at {server.address} failed: {cause}") from None
    context.log(f"It answered. {len(actions)} actions of each chunk will be executed")
    write_json(
        context.folder / SERVER,
        {
            "server": job.arguments["server"],
            "tip_history": connection.tip_history,
            "observation_steps": connection.observation_steps,
        },
    )
    context.progress(1, 1, dict)
    return {"chosen_step": None, "device": "remote", "chunk_size": len(actions)}
