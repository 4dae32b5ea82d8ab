"""Unpacking a zip that someone sent."""

import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import is_litter

MAX_FILES = 200_000


def _wanted(archive: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    found = {}
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # As some Windows tools write them.
        path = PurePosixPath(name)
        if path.is_absolute() or PureWindowsPath(name).drive or ".." in path.parts:
            raise PacactError(f"{name} would be unpacked outside the archive's folder")
        if not name.endswith("/") and not is_litter(path.parts):
            found[path] = entry
    return found


def unpack(file: Path, folder: Path, limit_bytes: float) -> None:
    """`zipfile` never gives more of an entry than the size that it declares, so those sizes can be trusted."""
    name = "The file"
    try:
        with zipfile.ZipFile(file) as archive:
            entries = _wanted(archive)
            if len(entries) > MAX_FILES:
                raise PacactError(f"The archive holds over {MAX_FILES:,} files")
            if (size := sum(entry.file_size for entry in entries.values())) > limit_bytes:
                largest = max(entries, key=lambda path: entries[path].file_size)
                raise PacactError(
                    f"The archive expands to {size / 1e9:,.3g} GB, past the limit of {limit_bytes / 1e9:,.3g} GB. "
                    f"Its largest file is {largest}"
                )
            if size > shutil.disk_usage(folder).free / 2:
                raise PacactError(
                    f"The disk has no room for two copies of {size / 1e9:,.3g} GB, which importing needs"
                )
            for path, entry in entries.items():
                name = str(path)
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(entry) as source, (folder / path).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise PacactError(f"{name} cannot be unpacked; it may be cut off: {cause}") from None
