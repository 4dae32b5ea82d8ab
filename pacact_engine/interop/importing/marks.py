"""Telling from the names of some files what they are, and which folder among them is its top."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Literal

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import is_litter
from pacact_engine.core.layout import PLAN
from pacact_engine.spec.cell_file import CELL_FILE

Kind = Literal["dataset", "checkpoint", "run", "cell"]
_MARKS: dict[Kind, str] = {
    "run": PLAN,
    "cell": CELL_FILE,
    "dataset": "meta/info.json",
    "checkpoint": "config.json",
}
"""The file by which each kind is known. A run holds the others, so it comes first."""
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".bin")


def _refuse_pickles(names: Iterable[PurePath]) -> None:
    for name in names:
        if name.suffix.lower() in PICKLES:
            raise PacactError(
                f"{name} is a pickle, which can run code when it is read. Only safetensors are read"
            )


def _hidden_parts(path: PurePath) -> int:
    return sum(is_litter([part]) for part in path.parts)


def own_files(names: Iterable[PurePath], root: PurePath) -> list[PurePath]:
    """Return those of `names` that lie in `root`, less what is hidden inside it."""
    depth = len(root.parts)
    return [name for name in names if name.parts[:depth] == root.parts and not is_litter(name.parts[depth:])]


def locate(names: list[PurePath]) -> tuple[Kind, PurePath]:
    """Return what the files at these relative paths hold, and its top folder.

    Any folders may wrap it, even hidden ones such as `.cache/huggingface`. But one that is less hidden wins,
    so that a copy in `.git` or `.ipynb_checkpoints` does not count.
    """
    marked = [
        (kind, name.parents[mark.count("/")])
        for kind, mark in _MARKS.items()
        for name in names
        if name.parts[-1 - mark.count("/") :] == tuple(mark.split("/"))
    ]
    if not marked:
        _refuse_pickles(own_files(names, PurePath()))
        raise PacactError(
            f"{_MARKS['dataset']} is missing for a dataset, {_MARKS['checkpoint']} for a checkpoint, "
            f"{CELL_FILE} for a cell, and {PLAN} for a run. The folder may have been only partly downloaded or copied"
        )
    least_hidden = min(_hidden_parts(root) for _, root in marked)
    marked = [(kind, root) for kind, root in marked if _hidden_parts(root) == least_hidden]
    kind = marked[0][0]
    roots = sorted(root for other, root in marked if other == kind)
    if len(roots) > 1:
        first, second = (root / _MARKS[kind] for root in roots[:2])
        raise PacactError(f"There are {len(roots)} {kind}s, as in {first} and {second}. Give one")
    if kind != "cell":
        _refuse_pickles(own_files(names, roots[0]))
    return kind, roots[0]


def locate_in(folder: Path) -> tuple[Kind, Path]:
    """Return what a folder on disk holds, and its top folder."""
    kind, root = locate(sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file()))
    return kind, folder / root
