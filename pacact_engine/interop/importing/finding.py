"""What a folder holds, and the job that imports it."""

import hashlib
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, TIP_HISTORY
from pacact_engine.core.files import named_from, visible_files
from pacact_engine.core.layout import PLAN
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.metadata import INFO
from pacact_engine.planning.fingerprint import fingerprint
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.lerobot_config import CONFIG, read_config
from pacact_engine.spec.task_info import OFFLINE

Kind = Literal["dataset", "checkpoint", "run"]
_MARKS: dict[Kind, str] = {"run": PLAN, "dataset": INFO, "checkpoint": CONFIG}
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".bin")


class Found(NamedTuple):
    kind: Kind
    root: Path
    digest: str
    """Of its files' names and content."""


def _refuse_pickles(files: list[Path]) -> None:
    for file in (file for file in files if file.suffix.lower() in _PICKLES):
        raise PacactError(
            f"{file} is a pickle, which can run code when it is read. Only safetensors are read"
        )


def find(folder: Path) -> Found:
    """Whatever folders wrap it."""
    files = visible_files(folder)
    with named_from(folder):
        for kind, mark in _MARKS.items():
            roots = [file.parents[mark.count("/")] for file in files if file.relative_to(folder).match(mark)]
            if len(roots) > 1:
                raise PacactError(
                    f"There are {len(roots)} {kind}s, as in {roots[0] / mark} and {roots[1] / mark}. Give one"
                )
            if roots:
                _refuse_pickles(own := [file for file in files if file.is_relative_to(roots[0])])
                digest = hashlib.sha256()
                for file in own:
                    with file.open("rb") as content:
                        digest.update(
                            bytes(file.relative_to(roots[0]))
                            + hashlib.file_digest(content, "sha256").digest()
                        )
                return Found(kind, roots[0], digest.hexdigest())
        _refuse_pickles(files)
    raise PacactError(f"{INFO} is missing for a dataset, {CONFIG} for a checkpoint, and {PLAN} for a run")


def _facts(found: Found) -> dict[str, Any]:
    if found.kind == "checkpoint":
        config, _ = read_config(found.root)
        return {
            "inputs": {key: shape for key, shape in config.inputs.items() if key != TIP_HISTORY},
            "fps": config.trained_on.get("control_hz"),
            "family": config.type.removeprefix("pacact-"),
            "chunk_size": config.network.chunk_size,
            **config.model_dump(include={"action_size", "executed_steps"}),
        }
    dataset = Dataset(found.root)
    if ACTION not in dataset.signals or not dataset.inputs:
        lacking = "camera or observation.state" if ACTION in dataset.signals else ACTION
        raise PacactError(f"{found.root / INFO} lists no {lacking} among its features")
    size = {key: dataset.describe()[key] for key in ("episodes", "frames", "fps")}
    return {"inputs": dataset.inputs, "action_size": dataset.size(ACTION), **size}


def import_job(found: Found, name: str) -> StageJob:
    """Reads the metadata only. The job checks the rest."""
    with named_from(found.root):
        facts = _facts(found)
    facts["inputs"] = {key: list(shape) for key, shape in facts["inputs"].items()}
    return StageJob(
        stage=found.kind,
        task=OFFLINE,
        task_version=1,
        seed=None,
        settings={},
        input=None,
        made_with=fingerprint(found.kind),
        salt="",
        chunk_size=facts.get("chunk_size"),
        episode_seeds=(),
        arguments={"name": " ".join(name.split())[:100] or found.kind, "digest": found.digest, **facts},
    )
