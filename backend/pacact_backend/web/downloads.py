"""Responses that a browser saves as a file."""

import io
import re
import time
import zipfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse


class Streamed(NamedTuple):
    """Content that is read while it is sent."""

    size_bytes: int
    blocks: Iterable[bytes]


Entry = tuple[str, Streamed | bytes]
"""A name in a zip, and its content."""


def attachment(name: str, extension: str) -> dict[str, str]:
    """The header that names a download. Only letters, digits, `_` and `-` of the user's text get into it."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")
    plain = stem.encode("ascii", "ignore").decode().strip("-")
    names = f"filename=\"{plain}.{extension}\"; filename*=UTF-8''{quote(stem)}.{extension}"
    return {"Content-Disposition": f"attachment; {names}"}


class _Outbox(io.BytesIO):
    """Holds what zipfile has written until it is sent. It has no position, so zipfile never goes back."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def zip_blocks(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Yield a zip as it is made. After an error its index never follows, so no reader takes it for whole."""
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for name, content in entries:
            streamed = Streamed(len(content), [content]) if isinstance(content, bytes) else content
            info = zipfile.ZipInfo(name, time.localtime()[:6])
            info.external_attr = 0o644 << 16
            # From this, zipfile knows whether the entry needs 64-bit sizes.
            info.file_size = streamed.size_bytes
            with archive.open(info, "w") as entry:
                for block in streamed.blocks:
                    entry.write(block)
                    yield outbox.drain()
    yield outbox.drain()


def zip_response(name: str, entries: Iterable[Entry]) -> Response:
    """Stream a zip. `entries` is listed first, so that a refusal comes before the answer has begun."""
    blocks = zip_blocks(list(entries))
    return StreamingResponse(blocks, media_type="application/zip", headers=attachment(name, "zip"))
