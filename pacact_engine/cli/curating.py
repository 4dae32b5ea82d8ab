"""`pacact dataset flags` and `pacact dataset combine`, on folders."""

import re
from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION
from pacact_engine.data.camera_changes import camera_changes
from pacact_engine.data.checks import check_dataset
from pacact_engine.data.combining import Combination
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.flags import LEAST_EPISODES, camera_flags, signal_flags
from pacact_engine.data.metadata import read_info
from pacact_engine.data.origin import Source
from pacact_engine.data.renaming import stored_renaming, with_openpi_names


def _opened(path: Path) -> Dataset:
    """Open a dataset under the names that an import would give its keys, and check it as an import does."""
    dataset = Dataset(path, with_openpi_names(read_info(path).features, stored_renaming(path)))
    if ACTION not in dataset.signals:
        raise PacactError(f"{path} has no {ACTION}. Import it with --rename first")
    check_dataset(dataset, tick=lambda: None)
    return dataset


def flagged_lines(path: Path) -> list[str]:
    """Return a line for each way in which an episode stands out, or one that says why there is none."""
    dataset = _opened(path)
    flags = signal_flags(dataset) + camera_flags(dataset, camera_changes(dataset, lambda _: None))
    lines = [f"Episode {flag.episode}, {flag.kind}: {flag.reason}" for flag in sorted(flags)]
    if len(dataset.lengths) < LEAST_EPISODES:
        lines.append(f"It takes {LEAST_EPISODES} episodes to tell what is usual.")
    return lines or ["No episode stands out."]


def _episodes(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9,\s]*", text):
        raise PacactError(f"Give the episodes to leave out as numbers with commas between them, not {text!r}")
    return list(map(int, re.findall("[0-9]+", text)))


def chosen_combination(
    paths: list[Path], leave_out: list[str], inputs: list[str], all_frames: bool
) -> Combination:
    """Return what the command's options describe. Each of `inputs` is a key, or `KEY=INPUT`."""
    if leave_out and len(leave_out) != len(paths):
        raise PacactError('Give --leave-out once for each dataset, in order. "" leaves nothing out')
    sources = [
        Source(
            name=path.resolve().name,
            leave_out=_episodes(text),
            corrections_only=False if all_frames else None,
        )
        for path, text in zip(paths, leave_out or [""] * len(paths), strict=True)
    ]
    pairs = [text.partition("=") for text in inputs]
    chosen = {name or key: key for key, _, name in pairs}
    if len(chosen) < len(pairs):
        raise PacactError("Each input can be given once")
    return Combination(list(map(_opened, paths)), sources, chosen or None)
