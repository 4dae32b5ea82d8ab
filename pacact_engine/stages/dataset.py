"""Import a dataset: read every row and frame of it, and only then keep a copy."""

import shutil
from collections import deque
from itertools import islice
from typing import Any

from pacact_engine.core.files import named_from, visible_files, write_json
from pacact_engine.core.layout import DATASET
from pacact_engine.data.checks import check_dataset
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_all
from pacact_engine.data.renaming import RENAMING
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context


def _decode_every_frame(dataset: Dataset, context: Context) -> None:
    episodes = len(dataset.lengths)
    for index, camera in enumerate(dataset.cameras):
        images = read_all(dataset, camera)
        for done, length in enumerate(dataset.lengths):
            deque(islice(images, length), maxlen=0)
            context.progress((index * episodes + done) // len(dataset.cameras), episodes, dict)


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


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Check the uploaded dataset, and copy it with the renaming that it was given."""
    with named_from(context.input):
        dataset = Dataset(context.input, job.arguments.get("renaming", {}))
        check_dataset(dataset, context.tick)
        _decode_every_frame(dataset, context)
    _keep_copy(dataset, context)
    episodes = len(dataset.lengths)
    context.progress(episodes, episodes, dict)
    return {"episodes": episodes, "frames": int(dataset.lengths.sum())}
