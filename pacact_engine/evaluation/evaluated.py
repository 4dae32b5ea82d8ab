"""The policy that a job runs: its input's checkpoint, here or in LeRobot, or whatever a policy server runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from pacact_engine.core.features import BASE_ACTIONS, Array, Observation
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import JOB, POLICY
from pacact_engine.evaluation.latency import inference_figures, time_calls
from pacact_engine.evaluation.lerobot_policy import LeRobotPolicy
from pacact_engine.evaluation.served_base import connected_server, correcting
from pacact_engine.interop.openpi.client import FAULTS, Connection, RemoteDriver, explain
from pacact_engine.planning.plan import RUN_SETTINGS, StageJob
from pacact_engine.policies.checkpoint import read_input_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.limiting import limits_in_test
from pacact_engine.runtime.context import Context
from pacact_engine.spec.servers import Server
from pacact_engine.spec.tasks import TASKS


class LocalPolicy:
    """A checkpoint, run in this process."""

    def __init__(self, job: StageJob, context: Context) -> None:
        self.policy = read_input_policy(context.input / POLICY, job.arguments.get(RUN_SETTINGS)).freeze()
        self.policy.sampling = job.recipe.sampling
        self.memory = self.policy.config.memory
        self._limits = limits_in_test(self.policy.config, job.task)

    @contextmanager
    def driver(self, seeds: Array) -> Iterator[Controller]:
        """Give the driver of one batch of episodes. It keeps to the checkpoint's limits, as a robot's would."""
        # A policy's own driver knows its network, and not a correction around it.
        kind = Controller if self.policy.config.corrected else resolve_name(self.policy.info.test_driver)
        driver: Controller = kind(self.policy, seeds)
        driver.limits = self._limits
        yield driver

    def latency_ms(self, observation: Observation) -> Array:
        """Time calls on a batch of one."""
        return time_calls(partial(self.policy.predict, observation, self.policy.config.predicted_steps))

    def inference(self, latency_ms: Array, control_hz: int) -> dict[str, Any]:
        """Return the figures of its latency and memory."""
        return inference_figures(self.policy, latency_ms, control_hz)


class RemotePolicy:
    """A policy server."""

    def __init__(self, job: StageJob, context: Context, server: Server, memory: tuple[int, int]) -> None:
        self._server = server
        self._context = context
        self._action_size = TASKS[job.task].action_size
        self.memory = memory

    @contextmanager
    def driver(self, seeds: Array) -> Iterator[RemoteDriver | Controller]:
        """Give the driver of one batch of episodes."""
        driver = RemoteDriver(self._server, seeds, self._action_size, self._context.log, self._context.tick)
        with closing(driver):
            yield driver

    def _call(self, connection: Connection, observation: Observation) -> Array:
        return connection.infer({key: values[0] for key, values in observation.items()}, self._action_size)

    def latency_ms(self, observation: Observation) -> Array:
        """Time whole round trips. If the server fails, there are none."""
        try:
            with closing(Connection(self._server)) as connection:
                return time_calls(partial(self._call, connection, observation))
        except FAULTS as error:
            self._context.log(f"Latency was not measured: {explain(error, self._server)}")
            return np.zeros(0)

    def inference(self, latency_ms: Array, control_hz: int) -> dict[str, Any]:
        """Return the figures of its latency. Its memory is unknown."""
        return inference_figures(None, latency_ms, control_hz)


class CorrectedRemotePolicy(RemotePolicy):
    """A policy server, whose chunks the checkpoint of the job's input corrects."""

    def __init__(self, job: StageJob, context: Context, server: Server, memory: tuple[int, int]) -> None:
        super().__init__(job, context, server, memory)
        self._correction = read_input_policy(context.input / POLICY).freeze()
        self._limits = limits_in_test(self._correction.config, job.task)

    @contextmanager
    def driver(self, seeds: Array) -> Iterator[Controller]:
        """Give the driver of one batch of episodes. It keeps to the correction's limits."""
        context = self._context
        with correcting(self._correction, self._server, seeds, context.log, context.tick) as driver:
            driver.limits = self._limits
            yield driver

    def _call(self, connection: Connection, observation: Observation) -> Array:
        config = self._correction.config
        chunk = super()._call(connection, observation)[: config.network.chunk_size]
        if len(chunk) < config.network.chunk_size:
            raise ValueError("it gave too few actions for the correction")
        return self._correction.predict(observation | {BASE_ACTIONS: chunk[None]}, config.executed_steps)


Evaluated = LocalPolicy | LeRobotPolicy | RemotePolicy


def open_evaluated(job: StageJob, context: Context) -> Evaluated:
    """Open the policy that an evaluation tests."""
    if job.policy:
        return LocalPolicy(job, context)
    connected = connected_server(context)
    if connected is None:
        return LeRobotPolicy(job, context)
    if read_json(context.input / JOB)["stage"] == "connect":
        return RemotePolicy(job, context, *connected)
    return CorrectedRemotePolicy(job, context, *connected)
