"""Where jobs keep their files. Each attempt has its own folder, since fencing does not cover files."""

import shutil
from collections.abc import Generator
from pathlib import Path

from pacact_engine.analysis.outputs import JOBS

_LOG_TAIL_BYTES = 32_000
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


def blocks_of(path: Path) -> Generator[bytes]:
    """Yield a file's content piece by piece. It is opened when the first piece is asked for."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def log_file(home: Path, job_id: str) -> Path:
    """All attempts append to one log."""
    return home / JOBS / job_id / "log.txt"


def log_tail(home: Path, job_id: str) -> str:
    path = log_file(home, job_id)
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LOG_TAIL_BYTES))
        return file.read().decode(errors="replace")
