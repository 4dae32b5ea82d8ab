"""openpi's messages: MessagePack, with NumPy arrays and scalars as tagged maps."""

from typing import Any

from pacact_engine.core.packing import from_bytes, to_bytes

MAX_MESSAGE_BYTES = 100_000_000


def pack(message: dict[str, Any]) -> bytes:
    return to_bytes(message)


def unpack(frame: bytes | str) -> dict[str, Any]:
    """A text frame is how a server reports an error."""
    if isinstance(frame, str):
        raise ValueError(frame.strip())
    try:
        message = from_bytes(frame)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"the message is not openpi's MessagePack: {error!r:.200}") from None
    if not isinstance(message, dict):
        raise ValueError("the message is not a mapping")
    return message
