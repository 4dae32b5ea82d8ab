"""A policy server as the base of a correction, which runs here."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from pacact_engine.core.features import BASE_ACTIONS, TRUE_STATE, Array, Observation
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import JOB, SERVER
from pacact_engine.interop.openpi.client import RemoteDriver
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.servers import Server


def connected_server(context: Context) -> tuple[Server, tuple[int, int]] | None:
    """Return the server that a job's policy comes from, if any, and what a task must keep of the past for it."""
    for folder in context.inputs:
        # By an input's stage, and not by its files: an uploaded run must not be able to name a server.
        if read_json(folder / JOB)["stage"] == "connect":
            connected = read_json(folder / SERVER)
            server = Server.model_validate(connected["server"]).with_api_key(context.api_key)
            return server, (connected["tip_history"], connected["observation_steps"])
    return None


class ServedBase(RemoteDriver):
    """Asks a server for whole chunks, for a batch of episodes."""

    def chunks(self, ids: Array, observation: Observation, steps: int) -> Array:
        """Return (n, steps, d) actions. They are NaN where the server failed, or gave too few."""
        chunks = np.full((len(ids), steps, self._action_size), np.nan)
        for row, index in enumerate(ids):
            actions = self.ask(
                index, {key: values[row] for key, values in observation.items() if key != TRUE_STATE}
            )
            if len(actions) >= steps:
                chunks[row] = actions[:steps]
            elif np.isfinite(actions).all():
                self._fault(index, f"it gave {len(actions)} actions, and the correction takes {steps}")
            self._tick()
        return chunks


class _Correcting(Controller):
    def __init__(self, policy: Policy, seeds: Array, base: ServedBase) -> None:
        super().__init__(policy, seeds)
        self._base = base
        self.faults = base.faults

    def _predict(self, ids: Array, observation: Observation) -> Array:
        chunks = self._base.chunks(ids, observation, self._policy.config.network.chunk_size)
        return super()._predict(ids, observation | {BASE_ACTIONS: chunks})


@contextmanager
def correcting(
    policy: Policy, server: Server, seeds: Array, log: Callable[[str], None], tick: Callable[[], None]
) -> Iterator[Controller]:
    """Give the driver of one batch of episodes, in which `policy` corrects the server's chunks."""
    with closing(ServedBase(server, seeds, policy.config.action_size, log, tick)) as base:
        yield _Correcting(policy, seeds, base)
