"""Reading and writing files. Writes are atomic: a reader, or a killed job, sees the old file or the whole new one."""

import json
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pacact_engine.core.errors import PacactError, UnreadableError

Fetch = Callable[[Path], Path]
"""Makes a stored file or folder ready to be opened, and returns its path. A server may keep it in a bucket."""


def at_hand(path: Path) -> Path:
    """Fetch a file that lies on this machine already."""
    return path


class MissingFileError(UnreadableError):
    """A file that should be there is not."""


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Name the file in any error from reading it."""
    try:
        yield path
    except FileNotFoundError:
        raise MissingFileError(path, "is missing") from None
    except KeyError as error:
        raise UnreadableError(path, f"has no {error}") from None
    except (OSError, ValueError, TypeError, IndexError, AttributeError, RuntimeError) as error:
        raise UnreadableError(path, f"cannot be read: {error}") from None


@contextmanager
def named_from(folder: Path) -> Iterator[None]:
    """Errors name files from inside `folder`, whose own place means nothing to whoever uploaded it."""
    try:
        yield
    except PacactError as error:
        message = str(error).replace(f"{folder}{os.sep}", "")
        if isinstance(error, MissingFileError):
            message += ". The folder is incomplete: it may have been only partly downloaded or copied"
        raise PacactError(message) from None


def is_litter(parts: Iterable[str]) -> bool:
    """Whether a path is hidden, or is something that macOS adds to a folder or zip."""
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


def visible_files(folder: Path) -> list[Path]:
    return sorted(
        one for one in folder.rglob("*") if not is_litter(one.relative_to(folder).parts) and one.is_file()
    )


def scratch_path(path: Path) -> Path:
    """Return a hidden name beside `path`. It is random, since containers that share a disk repeat process ids."""
    return path.with_name(f".{secrets.token_hex(6)}.{path.name}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_path(path)
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_table(path: Path, table: Any) -> None:
    """A pyarrow table, or columns by name, as Parquet."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with atomic(path) as scratch:
        pq.write_table(pa.table(table) if isinstance(table, dict) else table, scratch)


def read_table(path: Path) -> dict[str, Any]:
    """A Parquet file's columns, as NumPy arrays."""
    import pyarrow.parquet as pq

    with reading(path), pq.ParquetFile(path) as file:
        data = file.read(use_threads=False)
    return {name: data[name].to_numpy() for name in data.column_names}
