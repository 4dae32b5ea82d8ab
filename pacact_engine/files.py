"""Atomic file writes: a reader, or a job that is killed, sees the old file or the whole new one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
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

    with pq.ParquetFile(path) as file:
        data = file.read(use_threads=False)
    return {name: data[name].to_numpy() for name in data.column_names}
