"""Prints docs/settings.md from the spec's models: `python docs/make_settings.py > docs/settings.md`."""

from pacact_backend.experiments.form import groups
from pacact_engine.spec.fields import shown
from pacact_engine.spec.presets import PRESETS, default_settings
from pacact_engine.spec.recipe import GROUPS
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import BUNDLED, TASKS

print("# Settings\n")
print(
    "Each setting's value under each preset, on `contour`. Where a cell is empty, the preset has `quick`'s value."
)
print("[Specs](specs.md) shows how to override them. `docs/make_settings.py` writes this page.")
for group in groups():
    print(f"\n## `{group.name}`\n\n{group.summary}\n")
    print("| Setting |", " | ".join(PRESETS), "| Valid | Meaning |")
    print("|---" * (len(PRESETS) + 3) + "|")
    for field in group.fields:
        quick = field.defaults["contour-quick"]
        values = [
            value if preset == "quick" or value != quick else ""
            for preset in PRESETS
            for value in [field.defaults[f"contour-{preset}"]]
        ]
        meaning = f"{field.title}{f' ({field.unit})' if field.unit else ''}. {field.help}"
        cells = [
            f"`{field.name.partition('.')[2]}`",
            *values,
            ", ".join(field.choices) or field.limits,
            meaning,
        ]
        print("|", " | ".join(cells), "|")

print(
    "\n## By task\n\nThese take the place of `quick`'s values above. `smoke` and `paper` then make their own changes.\n"
)
print("| Task | Values | Only under `paper` |\n|---|---|---|")
for name in (*BUNDLED, OFFLINE):
    task = TASKS[name]
    own = {group: GROUPS[group].model_validate(values) for group, values in default_settings(task).items()}
    changed = {
        group: {key: value for key, value in values if value != getattr(GROUPS[group](), key)}
        for group, values in own.items()
    }
    cells = [
        ", ".join(
            f"`{group}.{key}` {shown(value)}" for group in changes for key, value in changes[group].items()
        )
        for changes in (task.settings if name == OFFLINE else changed, task.paper_settings)
    ]
    if cells[0]:
        print(f"| `{name}` |", " | ".join(cells), "|")
