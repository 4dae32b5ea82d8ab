"""An imported checkpoint that LeRobot's own code runs, in a child process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pacact_engine.core.features import Array, Observation
from pacact_engine.core.files import named_from, read_json
from pacact_engine.core.hardware import thread_count
from pacact_engine.core.layout import JOB, POLICY
from pacact_engine.evaluation.latency import inference_figures, time_calls
from pacact_engine.isolation.child import Child
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.in_lerobot import description
from pacact_engine.policies.in_lerobot.checkpoint import read_foreign
from pacact_engine.policies.renaming import with_new_keys
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS

_CALL_TIMEOUT_S = 1500.0
"""A large model on a CPU takes minutes for a batch."""


class LeRobotDriver:
    """Plays one batch of episodes. The policy keeps its own queue of actions, so it observes at every step."""

    def __init__(self, child: Child, policy_keys: dict[str, str], action_size: int) -> None:
        self._child = child
        self._policy_keys = policy_keys
        self._action_size = action_size
        self.faults: list[str] = []
        """It stays empty: an error in LeRobot is not one episode's, and fails the job."""

    def act(self, ids: Array, observe: Callable[[Array], Observation]) -> Array:
        """Return the next (len(ids), action_size) actions."""
        if not len(ids):
            return np.zeros((0, self._action_size))
        observation = observe(ids)
        inputs = {theirs: observation[ours] for ours, theirs in self._policy_keys.items()}
        actions = self._child.call("act", {"ids": ids, "observation": inputs}, timeout_s=_CALL_TIMEOUT_S)
        return np.array(actions, np.float64)

    def tables(self) -> dict[str, Any]:
        """LeRobot gives nothing to store beside the episodes."""
        return {}


class LeRobotPolicy:
    """Starts LeRobot once for a whole test."""

    memory = (0, 1)
    """The task need keep no past for it."""

    def __init__(self, job: StageJob, context: Context) -> None:
        folder = context.input / POLICY
        # The files are screened again, since an uploaded run's checkpoint was imported on another machine.
        with named_from(folder):
            checkpoint = read_foreign(folder)
        renaming = read_json(context.input / JOB)["arguments"].get("renaming", {})
        self._policy_keys = with_new_keys(checkpoint.policy_keys, renaming)
        self._action_size = checkpoint.action_size
        self._settings = job.recipe.of(description.LeRobotSettings)
        instruction = self._settings.instruction or TASKS[job.task].summary
        context.log(f"Loading this {checkpoint.policy_type} policy in LeRobot's own environment")
        if checkpoint.policy_type not in description.POLICIES_WITHOUT_LANGUAGE:
            context.log(f"Its instruction is: {instruction}")
        arguments = {"folder": str(folder.resolve()), "instruction": instruction}
        self._child = Child(description.ENVIRONMENT, description.SERVED, arguments, threads=thread_count())

    def _start(self, seeds: Array) -> LeRobotDriver:
        # Each batch has its own noise, so a resumed test plays the remaining batches as an unbroken one would.
        seed = np.random.SeedSequence([self._settings.seed, int(seeds[0])]).generate_state(1)[0]
        self._child.call("reset", {"episodes": len(seeds), "seed": int(seed)}, timeout_s=_CALL_TIMEOUT_S)
        return LeRobotDriver(self._child, self._policy_keys, self._action_size)

    @contextmanager
    def driver(self, seeds: Array) -> Iterator[LeRobotDriver]:
        """Give the driver of one batch of episodes."""
        yield self._start(seeds)

    def latency_ms(self, observation: Observation) -> Array:
        """Time the first step of an episode, at which the policy must predict, with the trip to its process."""
        first = np.arange(1)
        return time_calls(lambda: self._start(first).act(first, lambda _: observation))

    def inference(self, latency_ms: Array, control_hz: int) -> dict[str, Any]:
        """Return the figures of its latency and memory."""
        footprint = self._child.call("footprint", timeout_s=_CALL_TIMEOUT_S)
        return inference_figures(None, latency_ms, control_hz) | footprint
