"""MessagePack with NumPy arrays and scalars as tagged maps, as openpi spells them. Reading it runs no code."""

from typing import Any

import msgpack
import numpy as np

_ARRAY, _SCALAR = b"__ndarray__", b"__npgeneric__"


def _tagged(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {_ARRAY: True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
    if isinstance(value, np.generic):
        return {_SCALAR: True, b"data": value.item(), b"dtype": value.dtype.str}
    raise TypeError(f"a {type(value).__name__} is neither a plain value nor an array, and cannot be sent")


def _untagged(value: dict[Any, Any]) -> Any:
    if _ARRAY in value:
        return np.frombuffer(value[b"data"], np.dtype(value[b"dtype"])).reshape(value[b"shape"])
    return np.dtype(value[b"dtype"]).type(value[b"data"]) if _SCALAR in value else value


def to_bytes(value: Any) -> bytes:
    """Pack plain values and arrays, in lists and in mappings with text keys."""
    return msgpack.packb(value, default=_tagged)


def from_bytes(packed: bytes) -> Any:
    """Unpack a value. Tuples come back as lists, and arrays are read-only."""
    return msgpack.unpackb(packed, object_hook=_untagged)
