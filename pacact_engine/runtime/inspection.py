"""Finding damage in a finished job that has no manifest, such as one of release 0.1.0."""

from collections.abc import Iterator
from pathlib import Path

import av
import pyarrow.parquet as pq
from safetensors import SafetensorError, safe_open

from pacact_engine.core import layout
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import named_from, read_json, reading, visible_files
from pacact_engine.data.dataset import Dataset
from pacact_engine.policies.lerobot_config import CONFIG, WEIGHTS
from pacact_engine.runtime.manifest import MISSING, Damage
from pacact_engine.spec.catalog import STAGES

CHECKPOINT_FILES = (f"{layout.POLICY}/{CONFIG}", f"{layout.POLICY}/{WEIGHTS}")
_OUTPUTS = {
    "collect": (layout.DATASET,),
    "dataset": (layout.DATASET,),
    "cell": (layout.CELL_LAYOUT, layout.CELL_ARRAYS),
    "evaluate": (layout.LATENCY,),
    "connect": (layout.SERVER,),
    "export": (layout.EXPORTED,),
    "preview": (layout.PREVIEW,),
    "film": (layout.CAMERA_SHEET, layout.MOVIE),
}


def _opens(path: Path) -> bool:
    """Each of these formats states its own length or ends with its index, so a cut-off file does not open."""
    try:
        if path.suffix == ".json":
            read_json(path)
        elif path.suffix == ".parquet":
            pq.read_metadata(path)
        elif path.suffix == ".safetensors":
            safe_open(path, "numpy")
        elif path.suffix == ".mp4":
            av.open(path).close()
    except (OSError, ValueError, SafetensorError, av.FFmpegError):
        return False
    return True


def _listed_files(folder: Path, stage: str) -> Iterator[str]:
    """Yield the files that the job's result and its dataset's metadata refer to."""
    if stage == "evaluate":
        with reading(folder / layout.RESULT) as path:
            for row in read_json(path)["rows"]:
                for table in ("episodes", "steps", "poses"):
                    yield layout.table_name(f"{row['protocol']}-{row['condition_index']}", table)
    if (folder / layout.DATASET).exists():
        dataset = Dataset(folder / layout.DATASET)
        for camera in (None, *dataset.cameras):
            yield from (clip.path.relative_to(folder).as_posix() for clip in dataset.clips(camera))


def inspect_output(folder: Path, stage: str) -> Damage:
    """Check that the folder has all that the stage makes, and that each file opens."""
    expected = [layout.JOB, layout.RESULT, *_OUTPUTS.get(stage, ())]
    if STAGES[stage].trains:
        expected += CHECKPOINT_FILES
    damage = {name: MISSING for name in expected if not (folder / name).exists()}
    for path in visible_files(folder):
        if not _opens(path):
            damage[path.relative_to(folder).as_posix()] = "is cut off or corrupt"
    if damage:
        return damage
    try:
        with named_from(folder):
            return {name: MISSING for name in _listed_files(folder, stage) if not (folder / name).exists()}
    except PacactError as error:
        listing = layout.RESULT if stage == "evaluate" else layout.DATASET
        return {listing: f"cannot be read ({error})"}
