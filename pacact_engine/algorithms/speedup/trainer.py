"""Choosing, on validation, the fixed speed at which to play a policy's chunks."""

from collections.abc import Iterable
from typing import Any

from pacact_engine.algorithms.speedup.settings import Pace
from pacact_engine.algorithms.training import Iteration, Trainer, Training
from pacact_engine.evaluation.selection import SimulatorSelector, Validated, rank
from pacact_engine.policies.playback import top_speed


def choose_speed(selector: SimulatorSelector, speeds: Iterable[float]) -> float:
    """Try each fixed speed, and make the best of them the candidate at step 0."""
    config, head = selector.policy.config, selector.policy.model.pace_head
    limit = top_speed(config.network.chunk_size, config.executed_steps)
    tried: dict[float, Validated] = {}
    for speed in sorted({min(speed, limit) for speed in speeds}, reverse=True):
        head.fix(speed)
        tried[speed] = selector.run(f"speed {speed:g}")
    chosen = max(tried, key=lambda speed: rank(tried[speed].measures))
    head.fix(chosen)
    selector.context.log(f"Chose speed {chosen:g}")
    selector.consider(0, tried[chosen])
    return chosen


class SpeedSearch(Trainer):
    """It learns nothing, so its budget is 0, and the search is all of its start."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.policy = training.start.trainable_copy(paced=True)
        self.budget = 0
        self.parts = {}

    def begin(self, selector: SimulatorSelector) -> None:
        self._speed = choose_speed(selector, self.training.recipe.of(Pace).speeds)

    def iterate(self, done: int) -> Iteration:
        raise AssertionError("A budget of 0 has no iteration.")

    def report(self, done: int) -> dict[str, Any]:
        return {"speed": self._speed}
