"""Survey: look for frozen cameras in a dataset that was imported before imports did so themselves."""

from typing import Any

from pacact_engine.core.files import write_table
from pacact_engine.core.layout import DATASET
from pacact_engine.data.camera_changes import CAMERA_CHANGES, camera_changes
from pacact_engine.data.dataset import Dataset
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Write how much each camera's picture changes from frame to frame."""
    dataset = Dataset(context.input / DATASET)
    changes = camera_changes(dataset, lambda done: context.progress(done, len(dataset.lengths), dict))
    write_table(context.folder / CAMERA_CHANGES, changes)
    return {}
