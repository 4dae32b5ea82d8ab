"""Presets: the scale of an experiment, as changes to the settings' defaults."""

from dataclasses import dataclass

from pacact_engine.spec.groups import Changes
from pacact_engine.spec.merging import merge
from pacact_engine.spec.recipe import GROUPS
from pacact_engine.spec.task_info import TaskInfo


@dataclass(frozen=True)
class Preset:
    """A scale, with the changes that the installed groups of settings declare for it."""

    summary: str
    settings: Changes


_SUMMARIES = {
    "quick": "Minutes on two cores. Learns the task.",
    "smoke": "Seconds. Runs every stage, too briefly to learn.",
    "paper": "The paper's model and values. Hours, on a GPU.",
}
PRESETS = {
    name: Preset(
        summary, {key: group.presets[name] for key, group in GROUPS.items() if name in group.presets}
    )
    for name, summary in _SUMMARIES.items()
}


def default_settings(task: TaskInfo, preset: str = "quick") -> Changes:
    """Return all that a task and a preset change in the settings' own defaults."""
    derived = {name: group.defaults_for(task) for name, group in GROUPS.items()}
    changes = merge(merge(derived, task.settings), PRESETS[preset].settings)
    return merge(changes, task.paper_settings) if preset == "paper" else changes
