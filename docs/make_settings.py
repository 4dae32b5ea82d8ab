"""Prints docs/settings.md from the spec's models: `python docs/make_settings.py > docs/settings.md`."""

from pacact_backend.experiments.form import groups
from pacact_engine.spec.presets import PRESETS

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
