"""Finding descriptors: the bundled ones, and those that installed packages add through entry points."""

import logging
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from pacact_engine.core.errors import PacactError
from pacact_engine.core.stdout import stdout_to_stderr
from pacact_engine.spec.fields import fold_name

BUNDLED_POINTS = {
    "pacact.tasks": {
        "contour": "pacact_engine.tasks.metal_touch:CONTOUR",
        "diamond": "pacact_engine.tasks.metal_touch:DIAMOND",
        "cross": "pacact_engine.tasks.metal_touch:CROSS",
        "square": "pacact_engine.tasks.square:SQUARE",
        "pusht": "pacact_engine.tasks.pusht.description:PUSHT",
        "aloha-transfer": "pacact_engine.tasks.aloha.description:TRANSFER",
        "aloha-insertion": "pacact_engine.tasks.aloha.description:INSERTION",
        "robosuite-square": "pacact_engine.tasks.robosuite.description:SQUARE",
        "cell": "pacact_engine.tasks.cell:CELL",
        "offline": "pacact_engine.tasks.offline:NO_TASK",
    },
    "pacact.policies": {
        "act": "pacact_engine.policies.act:ACT",
        "diffusion": "pacact_engine.policies.diffusion:DIFFUSION",
        "fact": "pacact_engine.policies.fact:FACT",
    },
    "pacact.methods": {
        "pac-act": "pacact_engine.algorithms.ppo:PAC_ACT",
        "pac-act-plus": "pacact_engine.algorithms.plus:PAC_ACT_PLUS",
        "dagger": "pacact_engine.algorithms.dagger:DAGGER_ALONE",
        "act-fast": "pacact_engine.algorithms.speedup:ACT_FAST",
        "act-long": "pacact_engine.algorithms.longer:ACT_LONG",
        "step-ppo": "pacact_engine.algorithms.ppo:STEP_PPO",
        "residual": "pacact_engine.algorithms.residual:RESIDUAL",
        "residual-fact": "pacact_engine.algorithms.residual:RESIDUAL_FACT",
        "lerobot": "pacact_engine.policies.in_lerobot.description:LEROBOT",
        "remote": "pacact_engine.interop.openpi:REMOTE",
        "residual-remote": "pacact_engine.algorithms.residual:RESIDUAL_REMOTE",
    },
    "pacact.rewards": {
        "progress": "pacact_engine.tasks.rewards:PROGRESS",
        "touch": "pacact_engine.tasks.rewards:TOUCH",
        "traced": "pacact_engine.tasks.rewards:TRACED",
        "success": "pacact_engine.tasks.rewards:SUCCESS",
        "time": "pacact_engine.tasks.rewards:TIME",
        "off_path": "pacact_engine.tasks.rewards:OFF_PATH",
        "lost_contact": "pacact_engine.tasks.rewards:LOST_CONTACT",
        "force": "pacact_engine.tasks.rewards:FORCE",
        "tilt": "pacact_engine.tasks.rewards:TILT",
        "jerk": "pacact_engine.tasks.rewards:JERK",
    },
}
"""Our own entry points. They stand here, and not in pyproject.toml, so that a bare checkout has them too."""

Descriptor = TypeVar("Descriptor")


def _load(point: EntryPoint) -> object:
    if point.dist is None:
        return point.load()
    # Some packages print as they are imported, and programs read our commands' standard output.
    with stdout_to_stderr():
        return point.load()


class Registry(dict[str, Descriptor], Generic[Descriptor]):
    """Descriptors of one kind by name. Asking for one that is not installed raises a `PacactError`."""

    def __init__(self, noun: str) -> None:
        super().__init__()
        self.noun = noun
        self.points: dict[str, EntryPoint] = {}
        """Where each descriptor came from."""
        self._instances: dict[str, Descriptor] = {}

    def add_instance(self, name: str, descriptor: Descriptor, of: str) -> None:
        """Add a descriptor that has another's code and data of its own. It is found by name, and is not listed."""
        self.points[name] = self.points[of]
        self._instances[name] = descriptor

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._instances

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, self._instances.get(name, default))

    def __missing__(self, name: str) -> Descriptor:
        if name in self._instances:
            return self._instances[name]
        raise PacactError(f"The {self.noun} {name} is not installed here. Install its package, and restart.")

    def load(
        self,
        group: str,
        kind: type[Descriptor],
        accept: Callable[[str, Descriptor], None] = lambda name, descriptor: None,
        spelling: Callable[[str], str] = fold_name,
    ) -> None:
        """Add the descriptors of an entry point group, ours first. `accept` may refuse one by raising."""

        def add(point: EntryPoint) -> None:
            name = spelling(point.name)
            descriptor = _load(point)
            if not isinstance(descriptor, kind):
                raise TypeError(f"{point.value} is not a {kind.__name__}")
            if name in self:
                raise ValueError(f"another {self.noun} has that name")
            accept(name, descriptor)
            self[name] = descriptor
            self.points[name] = point

        for name, value in BUNDLED_POINTS[group].items():
            add(EntryPoint(name, value, group))
        for point in sorted(entry_points(group=group), key=lambda point: point.name):
            try:
                add(point)
            except Exception as error:
                # One lab's broken package must not take the others with it.
                logging.getLogger(__name__).warning("The %s %s is left out: %s", self.noun, point.name, error)
