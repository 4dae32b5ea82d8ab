"""What a folder holds, and the job that imports it."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from pacact_engine.cells.folder import CellFolder
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, STATE
from pacact_engine.core.files import MissingFileError, named_from, visible_files
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.metadata import INFO, read_info
from pacact_engine.data.renaming import Renaming, stored_renaming, with_openpi_names
from pacact_engine.interop.importing.marks import Kind, locate_in
from pacact_engine.planning.fingerprint import stamped
from pacact_engine.planning.fitting import checkpoint_facts
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.in_lerobot.checkpoint import is_foreign, read_foreign
from pacact_engine.policies.lerobot_config import read_config
from pacact_engine.policies.renaming import renamed_config, renamed_inputs
from pacact_engine.spec.task_info import OFFLINE

_LFS_POINTER = b"version https://git-lfs"
_LARGE_FILES = (".parquet", ".mp4", ".safetensors")


class Found(NamedTuple):
    """A dataset, checkpoint, cell or run on disk."""

    kind: Kind
    root: Path
    digest: str
    """Of its files' names and content."""


def _content_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.peek(len(_LFS_POINTER))
        if start.startswith(_LFS_POINTER):
            raise MissingFileError(path, "is a Git LFS pointer, whose file `git lfs pull` fetches")
        if not start and path.suffix in _LARGE_FILES:
            raise MissingFileError(path, "is empty")
        return hashlib.file_digest(file, "sha256").digest()


def find(folder: Path, renaming: Renaming | None = None) -> Found:
    """Find what a folder holds, whatever folders wrap it. A run or a cell cannot come with a `renaming`."""
    kind, root = locate_in(folder)
    if renaming and kind in ("run", "cell"):
        raise PacactError(f"Only a dataset's or a checkpoint's keys can be renamed, and this is a {kind}")
    digest = hashlib.sha256()
    with named_from(root):
        for path in visible_files(root):
            digest.update(bytes(path.relative_to(root)) + _content_digest(path))
    return Found(kind, root, digest.hexdigest())


def _foreign_facts(root: Path, renaming: Renaming) -> dict[str, Any]:
    checkpoint = read_foreign(root)
    return {
        "family": checkpoint.policy_type,
        "inputs": renamed_inputs(checkpoint.inputs, renaming),
        "action_size": checkpoint.action_size,
        "resizes_images": checkpoint.resizes_images,
        "renaming": renaming,
    }


def _checkpoint_facts(root: Path, renaming: Renaming) -> dict[str, Any]:
    config = renamed_config(read_config(root)[0], renaming)
    return checkpoint_facts(config) | {
        "family": config.policy,
        "chunk_size": config.network.chunk_size,
        "executed_steps": config.executed_steps,
        "renaming": renaming,
    }


def _check_downloaded(dataset: Dataset) -> None:
    videos = [dataset.stored_names[camera] for camera in dataset.videos]
    paths = dict.fromkeys(path for key in (None, *videos) for path in dataset.listing.listed_paths(key))
    if missing := [path for path in paths if not path.exists()]:
        raise MissingFileError(
            missing[0], f"is missing ({len(missing)} of the {len(paths)} data and video files)"
        )


def _dataset_facts(root: Path, given: Renaming) -> dict[str, Any]:
    renaming = with_openpi_names(read_info(root).features, stored_renaming(root) | given)
    dataset = Dataset(root, renaming)
    _check_downloaded(dataset)
    if ACTION not in dataset.signals or not dataset.inputs:
        lacking, ours = (f"camera or {STATE}", STATE) if ACTION in dataset.signals else (ACTION, ACTION)
        raise PacactError(
            f"{root / INFO} lists no {lacking}. Its signals are: {', '.join(dataset.signals) or 'none'}. "
            f"Rename one as you import it: KEY={ours}, on the Imports page or after --rename"
        )
    description = dataset.describe()
    return {
        "inputs": dataset.inputs,
        "action_size": dataset.size(ACTION),
        "renaming": renaming,
        **{key: description[key] for key in ("episodes", "frames", "fps")},
    }


def _facts_and_policy(found: Found, renaming: Renaming) -> tuple[dict[str, Any], str | None]:
    if found.kind == "cell":
        return {"file": CellFolder(found.root).cell_file().model_dump(mode="json")}, None
    with named_from(found.root):
        if found.kind == "dataset":
            facts, policy = _dataset_facts(found.root, renaming), None
        elif is_foreign(found.root):
            facts, policy = _foreign_facts(found.root, renaming), None
        else:
            facts = _checkpoint_facts(found.root, renaming)
            policy = facts["family"]
    facts["inputs"] = {key: list(shape) for key, shape in facts["inputs"].items()}
    return facts, policy


def import_job(
    found: Found, name: str, renaming: Renaming | None = None, edited_from: str | None = None
) -> StageJob:
    """Return the job that imports a dataset, checkpoint or cell. Only metadata is read here: the job checks the rest.

    `renaming` gives our name for a key, by its own. openpi's usual names in a dataset need none.
    `edited_from` is the id of the cell that this one is an edit of.
    """
    facts, policy = _facts_and_policy(found, renaming or {})
    if edited_from:
        facts["edited_from"] = edited_from
    return job_with_facts(found.kind, name, found.digest, facts, policy)


def job_with_facts(
    kind: Kind, name: str, digest: str, facts: dict[str, Any], policy: str | None = None
) -> StageJob:
    """Return the import of content with this digest, of which `facts` is all that plans need to know."""
    name = "".join(filter(str.isprintable, " ".join(name.split())))
    job = StageJob(
        stage=kind,
        task=OFFLINE,
        task_version=1,
        policy=policy,
        seed=None,
        settings={},
        input=None,
        made_with={},
        salt="",
        chunk_size=facts.get("chunk_size"),
        episode_seeds=(),
        arguments={"name": name[:100] or kind, "digest": digest, **facts},
    )
    return stamped(job)
