"""Reading files that were made elsewhere, within bounds: a small Parquet file can expand to gigabytes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import reading

MAX_METADATA_BYTES = 40_000_000
"""Twice what the episodes of DROID, the largest common dataset, take."""

_BYTES_PER_VALUE = 8
_MAX_COMPRESSION = 100
_READ_BUFFER_BYTES = 1 << 20


def _too_large(path: Path, size_bytes: int) -> PacactError:
    return PacactError(f"{path} expands to {size_bytes / 1e6:,.0f} MB, far more than such a file holds")


def _column_chunks(file: pq.ParquetFile) -> Iterator[pq.ColumnChunkMetaData]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        yield from map(group.column, range(group.num_columns))


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file, to be read a page at a time. Any error names it."""
    with reading(path), pq.ParquetFile(path, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False) as file:
        yield file


def check_compression(path: Path) -> None:
    """Refuse a file of which even one row may take far more memory than the whole file takes disk."""
    with open_parquet(path) as file:
        size_bytes = sum(chunk.total_uncompressed_size for chunk in _column_chunks(file))
        if size_bytes > max(MAX_METADATA_BYTES, _MAX_COMPRESSION * path.stat().st_size):
            raise _too_large(path, size_bytes)


def _longest_text(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return pc.max(pc.binary_length(values.dictionary)).as_py() or 0
    if pa.types.is_struct(values.type):
        return max(map(_longest_text, values.flatten()), default=0)
    return _longest_text(values.values) if pa.types.is_nested(values.type) else 0


def check_size(path: Path, limit_bytes: int, columns: Sequence[str] | None = None) -> int:
    """Return about how much memory some columns take when read, and refuse the file if it is past the limit.

    Numbers are counted from the footer. A text that repeats is stored once, so texts are measured unexpanded.
    """
    prefixes = ("",) if columns is None else tuple(f"{name}." for name in columns)
    with open_parquet(path) as file:
        chunks = [chunk for chunk in _column_chunks(file) if f"{chunk.path_in_schema}.".startswith(prefixes)]
        size_bytes = sum(
            max(chunk.total_uncompressed_size, _BYTES_PER_VALUE * chunk.num_values) for chunk in chunks
        )
        if size_bytes > limit_bytes:
            raise _too_large(path, size_bytes)
        texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
        if names := sorted({chunk.path_in_schema for chunk in texts}):
            with pq.ParquetFile(path, read_dictionary=names) as unexpanded:
                table = unexpanded.read(names, use_threads=False)
            longest = max((_longest_text(part) for column in table for part in column.chunks), default=0)
            size_bytes += longest * sum(chunk.num_values for chunk in texts)
    if size_bytes > limit_bytes:
        raise _too_large(path, size_bytes)
    return size_bytes


def read_rows(
    path: Path, first: int, count: int, columns: Sequence[str] | None, batch_rows: int
) -> Iterator[pa.RecordBatch]:
    """Yield `count` rows from the row `first` on, at most `batch_rows` at a time."""
    end = first + count
    with open_parquet(path) as file:
        if absent := set(columns or ()) - set(file.schema_arrow.names):
            raise KeyError(absent.pop())
        if end > file.metadata.num_rows:
            raise ValueError(f"it has no row {file.metadata.num_rows}")
        row, group = 0, 0
        while row + file.metadata.row_group(group).num_rows <= first:
            row += file.metadata.row_group(group).num_rows
            group += 1
        for batch in file.iter_batches(batch_rows, range(group, file.num_row_groups), columns, False):
            start = max(first - row, 0)
            if start < len(batch):
                yield batch.slice(start, end - row - start)
            row += len(batch)
            if row >= end:
                return


def _parse(text: bytes) -> Any:
    """JSON can spell characters that UTF-8 or Postgres cannot hold, and that would break each page later."""
    value = json.loads(text)
    spelled = json.dumps(value, ensure_ascii=False).replace("\\\\", "")
    if "\\u0000" in spelled or spelled.encode(errors="replace").decode() != spelled:
        raise ValueError("its text holds a NUL or a lone surrogate, which is not valid Unicode")
    return value


def _read_bytes(path: Path) -> bytes:
    if (size_bytes := path.stat().st_size) > MAX_METADATA_BYTES:
        raise _too_large(path, size_bytes)
    return path.read_bytes()


def read_checked_json(path: Path) -> Any:
    """Read a JSON file of a bounded size, all of whose text can be stored and shown."""
    with reading(path):
        return _parse(_read_bytes(path))


def read_checked_lines(path: Path, is_growing: bool = False) -> list[Any]:
    """Read a JSON Lines file, with the checks of `read_checked_json`. One that `is_growing` may end in half a line."""
    with reading(path):
        content = _read_bytes(path)
        if is_growing:
            content = content.rpartition(b"\n")[0]
        return [_parse(line) for line in content.splitlines() if line.strip()]
