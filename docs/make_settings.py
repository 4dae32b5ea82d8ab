"""Prints docs/settings.md from the spec's models: `python docs/make_settings.py > docs/settings.md`."""

from pacact_backend.experiments.form_fields import Field, Group, groups
from pacact_engine.spec.fields import shown
from pacact_engine.spec.presets import PRESETS, default_settings
from pacact_engine.spec.recipe import GROUPS
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import BUNDLED, TASKS

INTRODUCTION = """\
# Settings

A [spec](specs.md) starts from a preset, and overrides any of its settings by group, as in `act: {chunk_size: 16}`.
The tables give each preset's value on `contour`; an empty cell means the same as `quick`.
[Other tasks](#by-task) change a few. The [glossary](glossary.md) explains the terms.

<!-- docs/make_settings.py writes this page from the help texts in the code. -->"""

BY_TASK = """
## By task

These take the place of `quick`'s values above. `smoke` and `paper` then make their own changes.

| Task | Values | Only under `paper` |
|---|---|---|"""


def values_under(task: str, preset: str) -> dict[str, str]:
    """Return every setting's value as a person would type it, by `group.key`."""
    changes = default_settings(TASKS[task], preset)
    return {
        f"{name}.{key}": shown(value)
        for name, group in GROUPS.items()
        for key, value in group.model_validate(changes.get(name, {}))
    }


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def meaning(field: Field) -> str:
    unit = f" ({field.unit})" if field.unit else ""
    return f"**{field.title}**{unit}. {field.help}"


def print_group(group: Group, values: dict[str, dict[str, str]]) -> None:
    """Print a group's table. `values` holds every setting under each preset."""
    print(f"\n## `{group.name}`\n\n{group.summary}\n")
    print_row("Setting", "Meaning", *PRESETS, "Valid")
    print("|---" * (len(PRESETS) + 3) + "|")
    for field in group.fields:
        quick = values["quick"][field.path]
        cells = [
            values[preset][field.path] if preset == "quick" or values[preset][field.path] != quick else ""
            for preset in PRESETS
        ]
        key = field.path.partition(".")[2]
        print_row(f"`{key}`", meaning(field), *cells, ", ".join(field.choices) or field.limits)


def print_task(name: str, usual: dict[str, str]) -> None:
    """Print how a task's settings differ from Contour's, if they do."""
    task = TASKS[name]
    changed = [
        f"`{path}` {value}" for path, value in values_under(name, "quick").items() if value != usual[path]
    ]
    if name == OFFLINE:  # Without a simulator, most groups are never read.
        changed = [change for change in changed if change.startswith("`pretrain.")]
    under_paper = [
        f"`{group}.{key}` {shown(value)}"
        for group, changes in task.paper_settings.items()
        for key, value in changes.items()
    ]
    if changed:
        print_row(f"`{name}`", ", ".join(changed), ", ".join(under_paper))


def main() -> None:
    values = {preset: values_under("contour", preset) for preset in PRESETS}
    print(INTRODUCTION)
    for group in groups():
        print_group(group, values)
    print(BY_TASK)
    for name in (*BUNDLED, OFFLINE):
        print_task(name, values["quick"])


if __name__ == "__main__":
    main()
