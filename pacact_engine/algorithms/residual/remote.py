"""Training a correction on a policy server, which is asked for each chunk that is played."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from pacact_engine.algorithms.collector import Collector
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.algorithms.residual.new_correction import new_correction
from pacact_engine.algorithms.residual.trainer import Residual
from pacact_engine.algorithms.training import Training
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import BASE_ACTIONS, TRUE_STATE, Array, Observation
from pacact_engine.core.files import read_json, write_json
from pacact_engine.core.layout import POLICY, RESULT, SCRATCH
from pacact_engine.evaluation.selection import Selector, SimulatorSelector
from pacact_engine.evaluation.served_base import ServedBase, connected_server, correcting
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_input_policy, save_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.servers import Server
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task

_WATCHED_ENVIRONMENTS = 8
_LEAST_WATCHED_CHUNKS = 16
_WATCHED = "watched.json"


def _server(context: Context) -> tuple[Server, tuple[int, int]]:
    connected = connected_server(context)
    assert connected
    return connected


class _TrainingBase(ServedBase):
    """The server in a collector's episodes. Training cannot go on without its answer."""

    def __init__(self, job: StageJob, context: Context, collector: Collector) -> None:
        self._ids = np.arange(len(collector.starting))
        self._collector = collector
        server, _ = _server(context)
        super().__init__(server, self._ids, TASKS[job.task].action_size, context.log, context.tick)

    def _fault(self, index: int, cause: str) -> None:
        raise PacactError(f"The policy server at {self._server.address} failed in training: {cause}")

    def next_chunks(self, observation: Observation, steps: int) -> Array:
        """Return a chunk for every environment. Each episode has a connection of its own, as in a test."""
        self.disconnect(np.flatnonzero(self._collector.starting))
        return self.chunks(self._ids, observation, steps)


def _watch(job: StageJob, context: Context) -> tuple[Observation, int]:
    """Let the server play by itself. Return what it saw and did, with only the first images, and the control steps."""
    info, count = TASKS[job.task], _WATCHED_ENVIRONMENTS
    task = make_task(job.task, count, job.recipe, training=True, memory=_server(context)[1])
    collector = Collector(task, info, count, info.horizon, info.horizon, np.random.default_rng(job.seed))
    chunk_size = read_json(context.input / RESULT)["chunk_size"]
    executed = job.recipe.of(Posttrain).chunk_steps
    if executed > chunk_size:
        raise PacactError(
            f"posttrain.chunk_steps is {executed}, and the server's chunks have only {chunk_size} actions. "
            "Lower it, or raise the server's replan_steps."
        )
    batches: dict[str, list[Array]] = defaultdict(list)

    def choose(observation: Observation) -> Array:
        chunks = base.next_chunks(observation, chunk_size)
        for key, values in (observation | {BASE_ACTIONS: chunks}).items():
            if key != TRUE_STATE and (values.ndim < 4 or key not in batches):
                batches[key].append(values)
        return chunks[:, :executed]

    decisions = max(_LEAST_WATCHED_CHUNKS, math.ceil(info.horizon / executed))
    with closing(_TrainingBase(job, context, collector)) as base:
        steps = sum(collector.collect(choose, 1, bootstrap=False).steps for _ in range(decisions))
    return {key: np.concatenate(values) for key, values in batches.items()}, steps


class _ServedSelector(SimulatorSelector):
    @contextmanager
    def driver(self, seeds: Array) -> Iterator[Controller]:
        context = self.context
        with correcting(self.policy, _server(context)[0], seeds, context.log, context.tick) as driver:
            yield driver


class RemoteResidual(Residual):
    """The checkpoint holds the correction alone, and takes the server's chunk as an input."""

    @staticmethod
    def read_start(job: StageJob, context: Context) -> Policy:
        """Return a correction of 0. It is kept for a resumed job, whose normalisation must stay the same."""
        folder = context.folder / SCRATCH
        if not (folder / _WATCHED).exists():
            context.log("Watching the server play, to normalise the correction's inputs and actions")
            watched, steps = _watch(job, context)
            save_policy(new_correction(job, watched), folder / POLICY)
            write_json(folder / _WATCHED, {"steps": steps})
        return read_input_policy(folder / POLICY)

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self._base = _TrainingBase(training.job, training.context, self.collector)

    def selector(self) -> Selector:
        return _ServedSelector(self.training.job, self.training.context, self.policy, self.steps_tolerance)

    def begin(self, selector: SimulatorSelector) -> None:
        super().begin(selector)
        self.policy.model.pace_head.fix(self.start_speed())

    def extra_inputs(self, observation: Observation) -> Observation:
        return {BASE_ACTIONS: self._base.next_chunks(observation, self.policy.config.network.chunk_size)}

    def report(self, done: int) -> dict[str, Any]:
        watched = read_json(self.training.context.folder / SCRATCH / _WATCHED)
        return super().report(done + watched["steps"])

    def close(self) -> None:
        self._base.close()
