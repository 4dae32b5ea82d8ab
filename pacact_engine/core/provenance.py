"""The software that ran a job."""

import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from pacact_engine import __version__

_ROOT = Path(__file__).parents[2]
_PACKAGES = ("torch", "mujoco", "numpy")


def _commit() -> str | None:
    """Of the checkout, or the one that pip installed from."""
    if (_ROOT / ".git").exists() and shutil.which("git"):
        command = [
            "git",
            "--no-optional-locks",
            "describe",
            "--always",
            "--abbrev=12",
            "--dirty",
            "--exclude=*",
        ]
        return subprocess.run(command, cwd=_ROOT, capture_output=True, text=True).stdout.strip() or None
    origins = [json.loads(one.read_text("direct_url.json") or "{}") for one in distributions(name="pacact")]
    return next((origin["vcs_info"]["commit_id"][:12] for origin in origins if "vcs_info" in origin), None)


def software() -> dict[str, str | None]:
    packages = {name: next(iter(distributions(name=name))).version for name in _PACKAGES}
    return {"pacact": __version__, "commit": _commit(), "python": platform.python_version(), **packages}


def release_of(result: Mapping[str, Any]) -> str:
    """Return the release of pacact that made a job's result."""
    return result.get("software", {}).get("pacact") or "unknown"
