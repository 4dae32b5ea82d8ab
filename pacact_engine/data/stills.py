"""Images that are stored inside a dataset's Parquet files."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from pacact_engine.core.features import Array
from pacact_engine.core.files import reading
from pacact_engine.data.bounded import check_compression, read_rows
from pacact_engine.data.depth import millimetres

_FORMATS = ("PNG", "JPEG", "TIFF")
_BATCH_ROWS = 16


def _images(path: Path, first: int, count: int, column: str) -> Iterator[Image.Image]:
    batch_rows = min(first + count, _BATCH_ROWS)
    for batch in read_rows(path, first, count, [column], batch_rows):
        for cell in batch[column]:
            if not (content := cell["bytes"].as_py()):
                raise ValueError(f"a row of {column} holds no image")
            try:
                image = Image.open(io.BytesIO(content), formats=_FORMATS)
            except (UnidentifiedImageError, Image.DecompressionBombError):
                raise ValueError(
                    f"a row of {column} is not a PNG, JPEG or TIFF image of a usual size"
                ) from None
            yield image


def _is_depth(image: Image.Image) -> bool:
    """Pillow's modes `I...` and `F` are one channel of more than 8 bits."""
    return image.mode.startswith(("I", "F"))


def holds_depth(path: Path, column: str) -> bool:
    """Return whether a column's first image is a depth image. Few datasets' metadata says so."""
    check_compression(path)
    with reading(path):
        [image] = _images(path, 0, 1, column)
        return _is_depth(image)


def decode(path: Path, first: int, count: int, column: str, depth_unit: str | None) -> Iterator[Array]:
    """Yield `count` images from the row `first` on, as uint8 RGB or uint16 millimetres.

    Without a `depth_unit`, LeRobot's rule holds: floats are metres, and integers millimetres.
    """
    with reading(path):
        for image in _images(path, first, count, column):
            if _is_depth(image):
                in_metres = depth_unit == "m" if depth_unit else image.mode == "F"
                yield millimetres(np.asarray(image), 1000 if in_metres else 1)
            else:
                yield np.asarray(image.convert("RGB"))
