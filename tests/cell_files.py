"""Cells for tests: the example, with changes."""

import shutil
from pathlib import Path
from runpy import run_path

import yaml

EXAMPLE = Path(__file__).parent.parent / "examples" / "cell"
MAKE_PARTS = run_path(str(EXAMPLE / "make_parts.py"))


def write_cell(folder, part="dome", part_keys=None, **changes):
    """Write the example's cell with one of its three parts, and with other values in its cell.yaml."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(EXAMPLE / "arm.xml", folder)
    MAKE_PARTS["write_part"](part, folder)
    keys = yaml.safe_load((EXAMPLE / "cell.yaml").read_text())
    keys["part"] |= {"mesh": f"{part}.stl"} | (part_keys or {})
    (folder / "cell.yaml").write_text(yaml.safe_dump(keys | {"path": f"{part}.csv"} | changes))
    return folder


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
