"""Unpacking a zip that someone sent."""

import posixpath
import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PurePath, PureWindowsPath

from pacact_engine.core.errors import PacactError
from pacact_engine.interop.importing.marks import locate, own_files

MAX_FILES = 200_000
_MAX_LINK_BYTES = 4096

Entries = dict[PurePath, zipfile.ZipInfo]


def _files(archive: zipfile.ZipFile) -> Entries:
    entries = {}
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # As some Windows tools write them.
        path = PurePath(name)
        if path.is_absolute() or PureWindowsPath(name).drive or ".." in path.parts:
            raise PacactError(f"{name} would be unpacked outside the archive's folder")
        if not name.endswith("/"):
            entries[path] = entry
    return entries


def _followed(archive: zipfile.ZipFile, entries: Entries, path: PurePath) -> zipfile.ZipInfo:
    """Return the entry with a file's content. In Hugging Face's cache each file is a link to a blob."""
    if not stat.S_ISLNK(entries[path].external_attr >> 16):
        return entries[path]
    with archive.open(entries[path]) as link:
        target = link.read(_MAX_LINK_BYTES).decode(errors="replace")
    if entry := entries.get(PurePath(posixpath.normpath(path.parent / target))):
        return entry
    raise PacactError(
        f"{path} is a link to a file that the archive lacks. Zip the files themselves, as `zip -r` does"
    )


def _wanted(archive: zipfile.ZipFile, whole: bool) -> Entries:
    entries = _files(archive)
    root = PurePath() if whole else locate(list(entries))[1]
    return {path: _followed(archive, entries, path) for path in own_files(entries, root)}


def check_room(sizes_bytes: dict[PurePath, int], folder: Path, limit_bytes: float, source: str) -> None:
    """Refuse files that are too many, or too large for the limit or for the disk. `source` starts the refusal."""
    if len(sizes_bytes) > MAX_FILES:
        raise PacactError(f"{source} holds over {MAX_FILES:,} files")
    size = sum(sizes_bytes.values())
    if size > limit_bytes:
        raise PacactError(
            f"{source} expands to {size / 1e9:,.3g} GB, past the limit of {limit_bytes / 1e9:,.3g} GB. "
            f"Its largest file is {max(sizes_bytes, key=sizes_bytes.__getitem__)}"
        )
    if size > shutil.disk_usage(folder).free / 2:
        raise PacactError(
            f"The disk has no room for two copies of {size / 1e9:,.3g} GB, which importing needs"
        )


def unpack(file: Path, folder: Path, limit_bytes: float, whole: bool = False) -> None:
    """Unpack what a zip holds to import, and nothing else. With `whole`, unpack all its visible files.

    `zipfile` never gives more of an entry than the size that it declares, so those sizes can be trusted.
    """
    name = "The file"
    try:
        with zipfile.ZipFile(file) as archive:
            entries = _wanted(archive, whole)
            check_room(
                {path: entry.file_size for path, entry in entries.items()}, folder, limit_bytes, "The archive"
            )
            for path, entry in entries.items():
                name = str(path)
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(entry) as source, (folder / path).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise PacactError(f"{name} cannot be unpacked; it may be cut off: {cause}") from None
