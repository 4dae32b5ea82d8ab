"""What an evaluation tests: a checkpoint, or whatever a policy server runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import numpy as np

from pacact_engine.core.features import Array, Observation
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import JOB, POLICY, SERVER
from pacact_engine.evaluation.latency import time_calls
from pacact_engine.evaluation.protocols import Driver
from pacact_engine.interop.openpi.client import FAULTS, Connection, RemoteDriver, explain
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.fact.forecasts import Forecaster
from pacact_engine.policies.policy import choose_device
from pacact_engine.runtime.context import Context
from pacact_engine.spec.servers import Server
from pacact_engine.spec.tasks import TASKS


class Checkpoint:
    def __init__(self, job: StageJob, context: Context) -> None:
        self.policy = read_policy(context.input / POLICY, choose_device()).freeze()
        self.policy.sampling, self.tip_history = job.recipe.sampling, self.policy.config.tip_history

    @contextmanager
    def driver(self, seeds: Array) -> Iterator[Driver]:
        yield (
            Forecaster(self.policy, seeds) if self.policy.config.fact else Controller(self.policy, len(seeds))
        )

    def latency_ms(self, observation: Observation) -> Array:
        return time_calls(partial(self.policy.predict, observation, self.policy.config.predicted_steps))


class Served:
    policy = None

    def __init__(self, job: StageJob, context: Context) -> None:
        found = read_json(context.input / SERVER)
        self._server = Server.model_validate(found["server"]).with_api_key(context.api_key)
        self.tip_history = found["tip_history"]
        self._context, self._size = context, TASKS[job.task].action_size

    @contextmanager
    def driver(self, seeds: Array) -> Iterator[Driver]:
        with closing(
            RemoteDriver(self._server, seeds, self._size, self._context.log, self._context.tick)
        ) as driver:
            yield driver

    def latency_ms(self, observation: Observation) -> Array:
        """Whole round trips. None, if the server fails."""
        single = {key: values[0] for key, values in observation.items()}
        try:
            with closing(Connection(self._server)) as connection:
                return time_calls(partial(connection.infer, single, self._size))
        except FAULTS as error:
            self._context.log(f"Latency was not measured: {explain(error, self._server)}")
            return np.zeros(0)


def open_subject(job: StageJob, context: Context) -> Checkpoint | Served:
    # By the input's stage, and not by its files: an uploaded run must not be able to name a server.
    return (Served if read_json(context.input / JOB)["stage"] == "connect" else Checkpoint)(job, context)
