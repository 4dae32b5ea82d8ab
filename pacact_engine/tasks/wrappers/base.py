"""A task that passes everything on to another."""

from typing import Any

from pacact_engine.core.features import Array, Observation
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.base import Demonstrator, Step, Task


class Wrapper(Task):
    """A subclass changes what it needs to. It gives its own state through `arrays`."""

    def __init__(self, inner: Task) -> None:
        self.inner = inner
        self.joint_names = inner.joint_names
        self.action_names = inner.action_names

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def reset(self, ids: Array, seeds: Array) -> None:
        self.inner.reset(ids, seeds)

    def step(self, ids: Array, actions: Array) -> Step:
        return self.inner.step(ids, actions)

    def observe(self, ids: Array) -> Observation:
        return self.present(ids, self.sense(ids))

    def sense(self, ids: Array) -> Observation:
        return self.inner.sense(ids)

    def present(self, ids: Array, sensed: Observation) -> Observation:
        return self.inner.present(ids, sensed)

    def action_bounds(self) -> tuple[Array, Array] | None:
        return self.inner.action_bounds()

    def true_state(self, ids: Array) -> Array:
        return self.inner.true_state(ids)

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        return self.inner.demonstrator(seeds, demos)

    def unseen(self, ids: Array) -> Observation:
        return self.inner.unseen(ids)

    def hold(self, ids: Array) -> Array | None:
        return self.inner.hold(ids)

    def retreat(self, ids: Array) -> Array | None:
        return self.inner.retreat(ids)

    def part_m(self, ids: Array) -> Array | None:
        return self.inner.part_m(ids)

    def path_error_mm(self, index: int, tip_m: Array) -> float | None:
        return self.inner.path_error_mm(index, tip_m)

    def poses(self, ids: Array) -> Array:
        return self.inner.poses(ids)

    def sensed_in(self, poses: Array) -> Observation:
        return self.inner.sensed_in(poses)

    def render(self, ids: Array) -> Observation:
        return self.inner.render(ids)

    def arrays(self) -> dict[str, Array]:
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {"own": self.arrays(), "inner": self.inner.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved["own"])
        self.inner.load_state_dict(saved["inner"])
