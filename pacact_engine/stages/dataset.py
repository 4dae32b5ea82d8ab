"""Import a dataset: read every row and frame of it, and only then keep a copy."""

import shutil
from typing import Any

from pacact_engine.core.files import named_from, visible_files, write_json, write_table
from pacact_engine.core.layout import DATASET
from pacact_engine.data.camera_changes import CAMERA_CHANGES, camera_changes
from pacact_engine.data.checks import check_dataset
from pacact_engine.data.combined_writer import write_combination
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.renaming import RENAMING
from pacact_engine.interop.importing.combined import COMBINES, combination_of
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context


def _check(dataset: Dataset, context: Context) -> None:
    """Every frame has to be decoded anyway, so this also keeps what tells a frozen camera."""
    check_dataset(dataset, context.tick)
    changes = camera_changes(dataset, lambda done: context.progress(done, len(dataset.lengths), dict))
    if changes:
        write_table(context.folder / CAMERA_CHANGES, changes)


def _combined(job: StageJob, context: Context) -> Dataset:
    root = context.folder / DATASET
    shutil.rmtree(root, ignore_errors=True)
    with named_from(context.input), named_from(root):
        write_combination(combination_of(job, context.input), root, context.tick)
        dataset = Dataset(root)
        _check(dataset, context)
    return dataset


def _keep_copy(dataset: Dataset, context: Context) -> None:
    used = {clip.path for key in (None, *dataset.cameras) for clip in dataset.clips(key)}
    # A file that the metadata names is kept even if its episodes lie in another.
    for path in {*used, *dataset.listing.listed_paths(), *visible_files(dataset.root / "meta")}:
        copy = context.folder / DATASET / path.relative_to(dataset.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        context.tick()
    if dataset.renaming:
        write_json(context.folder / DATASET / RENAMING, dataset.renaming)


def _imported(job: StageJob, context: Context) -> Dataset:
    with named_from(context.input):
        dataset = Dataset(context.input, job.arguments.get("renaming", {}))
        _check(dataset, context)
    _keep_copy(dataset, context)
    return dataset


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Check the uploaded dataset and copy it with its renaming, or make one from parts of the uploaded ones."""
    dataset = _combined(job, context) if COMBINES in job.arguments else _imported(job, context)
    episodes = len(dataset.lengths)
    context.progress(episodes, episodes, dict)
    return {"episodes": episodes, "frames": int(dataset.lengths.sum())}
