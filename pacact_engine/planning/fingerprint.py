"""What, beside its settings and inputs, decides a stage's output: code, simulator and outside weights."""

import hashlib
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from pacact_engine.core.errors import PacactError, Problem, SpecError
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.layers.imagenet_source import IMAGENET_MODEL, own_backbone_file
from pacact_engine.spec.catalog import SHARED_SOURCES, STAGES
from pacact_engine.spec.settings import Recipe
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import BUNDLED, TASKS

ENGINE = Path(__file__).parent.parent


def source_files(stage: str) -> list[Path]:
    names = (f"stages/{stage}.py", *STAGES[stage].sources, *SHARED_SOURCES)
    paths = [ENGINE / name for name in names]
    return sorted(file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path]))


@cache
def _mujoco_version() -> str:
    return version("mujoco")


def _task_files(task: str) -> list[Path]:
    """The whole package of a lab's own task."""
    if task in (*BUNDLED, OFFLINE):
        return []
    found = find_spec(TASKS[task].implementation.partition(":")[0].partition(".")[0])
    if not (found and found.origin):
        return []
    return (
        sorted(Path(found.origin).parent.rglob("*.py"))
        if found.submodule_search_locations
        else [Path(found.origin)]
    )


def fingerprint(stage: str, task: str = OFFLINE) -> dict[str, str]:
    """Reads the source on every call, so a running server notices an edit."""
    digest = hashlib.sha256()
    for file in (*source_files(stage), *_task_files(task)):
        digest.update(file.read_bytes())
    return {"source": digest.hexdigest()[:16], "mujoco": _mujoco_version()}


def tools(stage: str, recipe: Recipe) -> dict[str, str]:
    """Which ImageNet weights pretraining starts from. The renderer is among the scene's settings."""
    if stage != "pretrain" or recipe.act.backbone != "resnet18":
        return {}
    if (path := own_backbone_file()) is None:
        return {"backbone": IMAGENET_MODEL}
    try:
        with path.open("rb") as file:
            return {"backbone": hashlib.file_digest(file, "sha256").hexdigest()[:16]}
    except OSError as error:
        raise SpecError(
            Problem("act.backbone", f"PACACT_RESNET18_DIR: cannot read {path}: {error.strerror}")
        ) from None


def can_run(job: StageJob) -> bool:
    """Return whether what is installed here is what the job was planned with."""
    try:
        return fingerprint(job.stage, job.task) | tools(job.stage, job.recipe) == job.made_with
    except PacactError:
        return False
