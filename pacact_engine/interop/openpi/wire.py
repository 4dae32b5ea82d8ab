"""openpi's messages: MessagePack, with NumPy arrays and scalars as tagged maps."""

from typing import Any

import msgpack
import numpy as np

MAX_MESSAGE_BYTES = 100_000_000
_ARRAY, _SCALAR = b"__ndarray__", b"__npgeneric__"


def _tagged(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {_ARRAY: True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
    return {_SCALAR: True, b"data": value.item(), b"dtype": value.dtype.str}


def _untagged(value: dict[Any, Any]) -> Any:
    if _ARRAY in value:
        return np.frombuffer(value[b"data"], np.dtype(value[b"dtype"])).reshape(value[b"shape"])
    return np.dtype(value[b"dtype"]).type(value[b"data"]) if _SCALAR in value else value


def pack(message: dict[str, Any]) -> bytes:
    return msgpack.packb(message, default=_tagged)


def unpack(frame: bytes | str) -> dict[str, Any]:
    """A text frame is how a server reports an error."""
    if isinstance(frame, str):
        raise ValueError(frame.strip())
    try:
        message = msgpack.unpackb(frame, object_hook=_untagged)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"the message is not openpi's MessagePack: {error!r:.200}") from None
    if not isinstance(message, dict):
        raise ValueError("the message is not a mapping")
    return message
