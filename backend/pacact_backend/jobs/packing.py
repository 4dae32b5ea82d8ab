"""A job's files as the entries of a download, checked against its manifest before and while they are sent."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pacact_backend.db.database import Database
from pacact_backend.jobs import damage, manifests
from pacact_backend.store.base import Store
from pacact_backend.web.downloads import Entry, Streamed
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError
from pacact_engine.core.layout import DATASET, MANIFEST
from pacact_engine.planning.plan import Plan
from pacact_engine.runtime.manifest import CHANGED, Damage, FileRecord, manifest_to_json

Wanted = Callable[[str], bool]
"""Chooses files by their path inside the job's folder."""


def inside(folder: str) -> Wanted:
    """Choose one folder of a job's output."""
    return lambda name: name.partition("/")[0] == folder


def require_whole(database: Database, job_ids: Collection[str], wanted: Wanted) -> None:
    """Raise an error that names the damage, if any of the wanted files has some."""
    for job_id, found in manifests.check(database, job_ids).items():
        damage.refuse(database, job_id, {name: problem for name, problem in found.items() if wanted(name)})


def _checked_blocks(database: Database, job_id: str, path: Path, made: FileRecord) -> Iterator[bytes]:
    """A disk can alter a file unseen. The download then breaks off, and the next one is refused with the reason."""
    digest = hashlib.sha256()
    for block in database.store.blocks(path):
        digest.update(block)
        yield block
    if digest.hexdigest() != made.sha256:
        manifests.check(database, [job_id], thorough=True)
        raise PacactError(f"{path} {CHANGED}")


def _unfinished_files(store: Store, folder: Path, wanted: Wanted) -> dict[str, Streamed]:
    """Return the wanted files of a folder that has no manifest, by their paths inside it."""
    return {
        name: Streamed(stat.size_bytes, store.blocks(folder / name))
        for name, stat in store.listing(folder).items()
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
        return _unfinished_files(database.store, folder, wanted)
    listed = {
        name: Streamed(made.size_bytes, _checked_blocks(database, job_id, folder / name, made))
        for name, made in manifest.items()
        if wanted(name)
    }
    if wanted(MANIFEST):
        content = json.dumps(manifest_to_json(manifest), indent=2).encode()
        listed[MANIFEST] = Streamed(len(content), [content])
    return listed


def _all_but_the_dataset(lost: Damage) -> Wanted:
    return lambda name: not inside(DATASET)(name) and name not in lost


def run_entries(database: Database, plan: Plan, folders: dict[str, Path]) -> Iterator[Entry]:
    """Yield the finished jobs' files as `pacact run` lays them out, without the datasets.

    Damage that Resume can mend is an error. Files that are lost for good must not hold back the rest for ever,
    so a note takes their place.
    """
    damaged = manifests.check(database, folders)
    lost = {job_id: found for job_id, found in damaged.items() if not damage.is_own_work(plan, job_id)}
    for job_id, folder in folders.items():
        listed = job_files(database, job_id, folder, _all_but_the_dataset(lost.get(job_id, {})))
        yield from ((f"{JOBS}/{job_id}/{name}", content) for name, content in listed.items())
    lines = [
        f"{JOBS}/{job_id}/{name} {problem}\n"
        for job_id, found in lost.items()
        for name, problem in found.items()
    ]
    if lines:
        yield "MISSING.txt", "".join(["These files are damaged, and are left out.\n", *lines]).encode()
