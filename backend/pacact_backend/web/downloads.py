"""Responses that a browser saves as a file."""

import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

Entry = tuple[str, Path | bytes]


def attachment(name: str, extension: str) -> dict[str, str]:
    """The header that names a download. Only letters, digits, `_` and `-` of the user's text get into it."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")
    plain = stem.encode("ascii", "ignore").decode().strip("-")
    names = f"filename=\"{plain}.{extension}\"; filename*=UTF-8''{quote(stem)}.{extension}"
    return {"Content-Disposition": f"attachment; {names}"}


def folder_entries(folder: Path, prefix: str) -> Iterator[Entry]:
    """Hidden files are writes in progress."""
    for path in sorted(folder.rglob("[!.]*")):
        if path.is_file():
            yield f"{prefix}/{path.relative_to(folder).as_posix()}", path


def zip_response(name: str, entries: Iterable[Entry]) -> Response:
    def blocks() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                for entry, content in entries:
                    if isinstance(content, Path):
                        archive.write(content, entry)
                    else:
                        archive.writestr(entry, content)
            file.seek(0)
            while block := file.read(2**20):
                yield block

    return StreamingResponse(blocks(), media_type="application/zip", headers=attachment(name, "zip"))
