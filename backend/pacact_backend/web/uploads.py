"""Receiving a large body, within the upload limit and the disk's room."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import Message

from pacact_backend.jobs import files
from pacact_backend.web.dependencies import Parts

ZIP_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@asynccontextmanager
async def scratch_folder(parts: Parts) -> AsyncIterator[Path]:
    """Yield a folder on the home's disk for one request's files, and remove it afterwards."""
    (uploads := parts.settings.home / files.UPLOADS).mkdir(exist_ok=True)
    scratch = tempfile.TemporaryDirectory(prefix=".", dir=uploads)
    try:
        yield Path(scratch.name)
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut off.") from None
    finally:
        await run_in_threadpool(scratch.cleanup)


def limited(request: Request, parts: Parts, scratch: Path) -> Request:
    """Return the request with a body that raises an error once it passes the limit, or the disk is full."""
    limit_gb = parts.settings.upload_limit_gb
    declared_bytes = int(request.headers.get("content-length", 0))
    received_bytes = 0

    async def receive() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        if max(declared_bytes, received_bytes) > 1e9 * limit_gb:
            raise HTTPException(
                413, f"The upload is past the limit of {limit_gb:g} GB (PACACT_UPLOAD_LIMIT_GB)."
            )
        if files.disk_is_full(scratch):
            raise HTTPException(409, "The server's disk is full.")
        return message

    return Request(request.scope, receive)


async def save_zip(request: Request, parts: Parts, scratch: Path) -> Path:
    """Write the request's body to a file in `scratch`, and return that."""
    archive = scratch / "upload.zip"
    async with await anyio.open_file(archive, "wb") as file:
        async for block in limited(request, parts, scratch).stream():
            await file.write(block)
    return archive
