"""The list of a finished job's files, with their sizes and hashes, and checking a folder against it."""

import hashlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from pacact_engine.core.files import read_json, visible_files, write_json
from pacact_engine.core.layout import MANIFEST, METRICS, POLICY, RESUME, SCRATCH, UNFINISHED, VALIDATION

MISSING = "is missing"
CHANGED = "has changed since it was made"
_NAMED_FILES = 3


class FileRecord(NamedTuple):
    """One file as it was made."""

    size_bytes: int
    sha256: str
    changed_ns: int
    """The file's ctime when it last had this hash. While that stands, nothing has written to the file.

    In a bucket, a number that is made of the object's ETag takes its place.
    """


Manifest = dict[str, FileRecord]
"""By each file's path inside the job's folder."""
Damage = dict[str, str]
"""What is wrong with each file, such as `is missing`, by the same paths."""


def _record(path: Path) -> FileRecord:
    status = path.stat()
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return FileRecord(status.st_size, sha256, status.st_ctime_ns)


def take_manifest(folder: Path, tick: Callable[[], None] = lambda: None) -> Manifest:
    """Read every file of a finished job. `tick` is called after each."""
    manifest = {}
    for path in visible_files(folder):
        name = path.relative_to(folder)
        if name.parts[0] not in (MANIFEST, SCRATCH, UNFINISHED, *RESUME):
            manifest[name.as_posix()] = _record(path)
            tick()
    return manifest


def manifest_to_json(manifest: Manifest) -> dict[str, dict[str, int | str]]:
    """Return the form in which a manifest is stored."""
    return {name: record._asdict() for name, record in manifest.items()}


def manifest_from_json(stored: dict[str, dict[str, int | str]]) -> Manifest:
    """Read the form in which a manifest is stored."""
    return {
        name: FileRecord(int(record["size_bytes"]), str(record["sha256"]), int(record["changed_ns"]))
        for name, record in stored.items()
    }


def write_manifest(folder: Path, tick: Callable[[], None] = lambda: None) -> None:
    """Leave the manifest in the folder that it describes."""
    write_json(folder / MANIFEST, manifest_to_json(take_manifest(folder, tick)))


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest that a job left in its folder."""
    return manifest_from_json(read_json(folder / MANIFEST))


def _current(path: Path, made: FileRecord, reread: bool) -> FileRecord:
    """Return the file's record as it is now, reading the file only if that could tell something new."""
    status = path.stat()
    if status.st_size != made.size_bytes:
        return FileRecord(status.st_size, "", status.st_ctime_ns)
    if status.st_ctime_ns == made.changed_ns and not reread:
        return made
    return _record(path)


def compare(folder: Path, manifest: Manifest, reread: Collection[str]) -> tuple[Manifest, Damage]:
    """Check a folder against its manifest. Return the manifest with renewed times, and the damage.

    A file is hashed if it is in `reread` or has been touched since it was last hashed.
    """
    return compare_records(manifest, lambda name, made: _current(folder / name, made, name in reread))


def compare_records(
    manifest: Manifest, current_record: Callable[[str, FileRecord], FileRecord]
) -> tuple[Manifest, Damage]:
    """Do what `compare` does, wherever the files are. `current_record` is given a file's name and its record."""
    renewed = dict(manifest)
    damage = {}
    for name, made in manifest.items():
        try:
            current = current_record(name, made)
        except FileNotFoundError:
            damage[name] = MISSING
        except OSError as error:
            damage[name] = f"cannot be read ({error.strerror})"
        else:
            if current.size_bytes != made.size_bytes:
                damage[name] = f"has {current.size_bytes:,} bytes instead of {made.size_bytes:,}"
            elif current.sha256 != made.sha256:
                damage[name] = CHANGED
            else:
                renewed[name] = current
    return renewed, damage


def describe(damage: Damage) -> str:
    """Put damage in words, naming the first few files."""
    problems = [f"{name} {problem}" for name, problem in list(damage.items())[:_NAMED_FILES]]
    if len(damage) > _NAMED_FILES:
        problems.append(f"{len(damage) - _NAMED_FILES:,} more cannot be used")
    return "; ".join(problems)


def reaches_next_stage(damage: Damage) -> bool:
    """Return whether a job that reads this output would be affected. None reads curves or validations."""
    return any(not name.startswith((METRICS, f"{VALIDATION}-")) for name in damage)


def checkpoint_hashes(manifest: Manifest) -> dict[str, str]:
    """Return what tells one checkpoint from another. A GPU does not train the same weights twice."""
    return {name: record.sha256 for name, record in manifest.items() if name.startswith(f"{POLICY}/")}
