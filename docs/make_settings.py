"""Prints docs/settings.md from the spec's models: `python docs/make_settings.py > docs/settings.md`."""

from pacact_backend.experiments.form import groups
from pacact_engine.spec.fields import shown
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.tasks import TASKS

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
print("| Task | Values | Only under `paper` | Not read |\n|---|---|---|---|")
for name, task in TASKS.items():
    cells = [
        ", ".join(
            f"`{group}.{key}` {shown(value)}" for group in changes for key, value in changes[group].items()
        )
        for changes in (task.settings, task.paper_settings)
    ]
    if task.settings:
        print(f"| `{name}` |", " | ".join([*cells, ", ".join(f"`{path}`" for path in task.unused)]), "|")
