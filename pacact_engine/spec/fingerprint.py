"""What, beside its settings and inputs, decides a stage's output: code, simulator and renderer."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pacact_engine.spec.catalog import SHARED_SOURCES, STAGES

ENGINE = Path(__file__).parent.parent
RENDERER = "rays"


def source_files(stage: str) -> list[Path]:
    names = (f"stages/{stage}.py", *STAGES[stage].sources, *SHARED_SOURCES)
    paths = [ENGINE / name for name in names]
    return sorted(file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path]))


@cache
def _mujoco_version() -> str:
    return version("mujoco")


def fingerprint(stage: str) -> dict[str, str]:
    """Reads the source on every call, so a running server notices an edit."""
    digest = hashlib.sha256()
    for file in source_files(stage):
        digest.update(file.read_bytes())
    return {"source": digest.hexdigest()[:16], "mujoco": _mujoco_version(), "renderer": RENDERER}
