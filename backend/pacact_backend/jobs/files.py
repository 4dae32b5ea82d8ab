"""Where jobs keep their files. Each attempt has its own folder, since fencing does not cover files."""

import os
import shutil
from collections.abc import Generator
from pathlib import Path

from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.files import is_litter

_BLOCK_BYTES = 2**20
UPLOADS = "uploads"
MIN_FREE_BYTES = 100e6


def disk_is_full(home: Path) -> bool:
    return shutil.disk_usage(home).free < MIN_FREE_BYTES


def attempt_folder(home: Path, job_id: str, attempt: int) -> Path:
    return home / JOBS / job_id / str(attempt)


def attempts_on_disk(home: Path, job_id: str) -> list[int]:
    """Return the numbers of the attempts that have a folder, in order."""
    names = (folder.name for folder in (home / JOBS / job_id).glob("[0-9]*"))
    return sorted(int(name) for name in names if name.isdecimal())


def upload_folder(home: Path, job_id: str) -> Path:
    """What an import reads. It goes when that has ended, whichever way."""
    return home / UPLOADS / job_id


def names_in(folder: Path) -> list[str]:
    """List the visible files below a folder. It may vanish meanwhile, which `Path.rglob` does not bear."""
    paths = (Path(root, name).relative_to(folder) for root, _, names in os.walk(folder) for name in names)
    return sorted(path.as_posix() for path in paths if not is_litter(path.parts))


def blocks_of(path: Path) -> Generator[bytes]:
    """Yield a file's content piece by piece. It is opened when the first piece is asked for."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def log_file(home: Path, job_id: str) -> Path:
    """All attempts append to one log."""
    return home / JOBS / job_id / "log.txt"
