"""A job's files as the entries of a download, checked against its manifest before and while they are sent."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pacact_backend.db.database import Database
from pacact_backend.jobs import damage, files, manifests
from pacact_backend.web.downloads import Streamed
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import visible_files
from pacact_engine.runtime.manifest import CHANGED, MANIFEST, FileRecord, manifest_to_json

Wanted = Callable[[str], bool]
"""Chooses files by their path inside the job's folder."""


def inside(folder: str) -> Wanted:
    """Choose one folder of a job's output."""
    return lambda name: name.partition("/")[0] == folder


def outside(folder: str) -> Wanted:
    """Choose all of a job's output but one folder."""
    return lambda name: name.partition("/")[0] != folder


def require_whole(database: Database, job_ids: Collection[str], wanted: Wanted) -> None:
    """Raise an error that names the damage, if any of the wanted files has some."""
    for job_id, found in manifests.check(database, job_ids).items():
        damage.refuse(database, job_id, {name: problem for name, problem in found.items() if wanted(name)})


def _checked_blocks(database: Database, job_id: str, path: Path, made: FileRecord) -> Iterator[bytes]:
    """A disk can alter a file unseen. The download then breaks off, and the next one is refused with the reason."""
    digest = hashlib.sha256()
    for block in files.blocks_of(path):
        digest.update(block)
        yield block
    if digest.hexdigest() != made.sha256:
        manifests.check(database, [job_id], thorough=True)
        raise PacactError(f"{path} {CHANGED}")


def folder_files(folder: Path, wanted: Wanted) -> dict[str, Streamed]:
    """Return the wanted files of a folder that has no manifest, by their paths inside it."""
    paths = {path.relative_to(folder).as_posix(): path for path in visible_files(folder)}
    return {
        name: Streamed(path.stat().st_size, files.blocks_of(path))
        for name, path in paths.items()
        if wanted(name)
    }


def job_files(database: Database, job_id: str, folder: Path, wanted: Wanted) -> dict[str, Streamed]:
    """Return the wanted files of a finished job by their paths, or raise an error that names their damage."""
    require_whole(database, [job_id], wanted)
    with database.read() as session:
        stored = next(iter(manifests.load(session, [job_id])), None)
    if stored and not stored.can_change:
        damage.refuse(database, job_id, stored.damage)
    manifest = stored.manifest if stored else None
    if manifest is None:
        return folder_files(folder, wanted)
    listed = {
        name: Streamed(made.size_bytes, _checked_blocks(database, job_id, folder / name, made))
        for name, made in manifest.items()
        if wanted(name)
    }
    if wanted(MANIFEST):
        content = json.dumps(manifest_to_json(manifest), indent=2).encode()
        listed[MANIFEST] = Streamed(len(content), [content])
    return listed
