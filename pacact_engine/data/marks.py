"""The signals of a recording that mean something to us, whatever its recorder called them."""

from typing import NamedTuple

from pacact_engine.core.features import FORCE
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.trials.force_logs import axis_of

_FORCE_WORDS = ("force", "forces", "wrench", "force_torque", "ft")


class ForceComponents(NamedTuple):
    """Where a dataset keeps the force along x, y and z."""

    key: str
    components: list[int]


def _ending_in(dataset: Dataset, words: tuple[str, ...]) -> list[str]:
    return [key for key in dataset.signals if key.replace("/", ".").rpartition(".")[2] in words]


def _mark(dataset: Dataset, words: tuple[str, ...]) -> str | None:
    return next((key for key in _ending_in(dataset, words) if dataset.size(key) == 1), None)


def success_signal(dataset: Dataset) -> str | None:
    """Return the signal that is set once an episode has succeeded, such as `next.success`."""
    return _mark(dataset, ("success", "is_success"))


def intervention_signal(dataset: Dataset) -> str | None:
    """Return the signal that is set while a person has control, such as `intervention`."""
    return _mark(dataset, ("intervention", "is_intervention"))


def force_components(dataset: Dataset) -> ForceComponents | None:
    """Find the force: components that are named as its axes, or else the start of a signal that is named so."""
    measured = sorted(
        (key for key in dataset.signals if not key.startswith("action")), key=lambda key: key != FORCE
    )
    for key in measured:
        axes = [axis_of(name) for name in dataset.names(key)] if dataset.has_names(key) else []
        if {0, 1, 2} <= set(axes):
            return ForceComponents(key, [axes.index(axis) for axis in range(3)])
        if key in _ending_in(dataset, _FORCE_WORDS) and dataset.size(key) in (3, 6):
            return ForceComponents(key, [0, 1, 2])
    return None
