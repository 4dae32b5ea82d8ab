"""Where on the worker's machine one attempt of a job runs, and what the worker does for its files."""

import fcntl
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pacact_backend.db.database import Database
from pacact_backend.jobs import attempts, damage, files, manifests
from pacact_backend.jobs.lifecycle import Claim, Outcome
from pacact_backend.store.errors import StoreError
from pacact_backend.store.s3 import BucketStore
from pacact_engine.core.files import read_json
from pacact_engine.planning.plan import IMPORTS
from pacact_worker.transfers import DAMAGE, Transfers

_WORK = "work"
_LOCK = "lock"
_LOG_INTERVAL_S = 2.0
_LOCKED_WITHIN_S = 60.0


class Workspace:
    """With the home as the store, a job works right where its output is kept."""

    def __init__(self, database: Database, claim: Claim) -> None:
        self._database = database
        self._claim = claim
        store = database.store
        self.folder = store.folder(claim.job_id, claim.attempt)
        self.inputs = [store.folder(job_id, attempt) for job_id, attempt in claim.inputs]
        if claim.description["stage"] in IMPORTS:
            self.inputs = [store.upload_folder(claim.job_id)]
        self.log = files.log_file(store.root, claim.job_id)

    def write_transfers(self) -> str | None:
        """Return the path of a file that tells the job's process what to fetch and send, if it has to."""
        return None

    def conclude(self, outcome: Outcome) -> Outcome:
        """Return how the attempt counts, once its process has ended."""
        return outcome


class BucketWorkspace(Workspace):
    """With a bucket, a job works in a folder of its own, which goes when the attempt has ended."""

    def __init__(self, database: Database, claim: Claim, store: BucketStore, scratch: Path) -> None:
        super().__init__(database, claim)
        self._store = store
        self._scratch = scratch
        self.folder = scratch / str(claim.attempt)
        self.log = scratch / "log.txt"
        self.log.touch()
        self._ended = threading.Event()
        self._log_sender = threading.Thread(target=self._keep_sending_log, name="job-log", daemon=True)

    def write_transfers(self) -> str:
        claim = self._claim
        is_import = claim.description["stage"] in IMPORTS
        with self._database.read() as session:
            first_usable = attempts.first_usable(session, claim.job_id)
        transfers = Transfers(
            installation=self._database.installation,
            job_id=claim.job_id,
            attempt=claim.attempt,
            first_usable=first_usable,
            inputs=[] if is_import else list(claim.inputs),
            manifests={job_id: self._database.manifest(job_id, attempt) for job_id, attempt in claim.inputs},
            is_import=is_import,
        )
        path = self._scratch / "transfers.json"
        path.write_text(transfers.model_dump_json())
        self._log_sender.start()
        return str(path)

    def _keep_sending_log(self) -> None:
        """Upload the log whenever it has grown. A long one goes less often, so that it leaves the link free."""
        key = self._store.log_key(self._claim.job_id, self._claim.attempt)
        sent_bytes = 0
        wait_s = _LOG_INTERVAL_S
        is_last = False
        with self.log.open("rb") as file:
            while not is_last:
                is_last = self._ended.wait(wait_s)
                started_at = time.monotonic()
                with suppress(StoreError):
                    if file.seek(0, 2) > sent_bytes:
                        sent_bytes = self._store.bucket.upload(file, key).size_bytes
                wait_s = max(_LOG_INTERVAL_S, 3 * (time.monotonic() - started_at))

    def _explain_damaged_input(self) -> str | None:
        """Store the damage that the job's process found in what it fetched, so that Resume can mend it."""
        if not (self._scratch / DAMAGE).exists():
            return None
        ((job_id, found),) = read_json(self._scratch / DAMAGE).items()
        with self._database.read() as session:
            outputs = manifests.load(session, [job_id])
        for stored in outputs:
            manifests.note(self._database, stored, stored.manifest, stored.damage | found)
        with self._database.read() as session:
            return damage.explain(session, job_id, found)

    def conclude(self, outcome: Outcome) -> Outcome:
        self._ended.set()
        if self._log_sender.is_alive():
            self._log_sender.join(self._database.settings.lease_s / 6)
        if outcome.kind == "failed" and (explanation := self._explain_damaged_input()):
            return Outcome("failed", error=explanation)
        if outcome.kind == "lost" and self._store.look_for_problem():
            return Outcome("stopped", error=outcome.error)  # An outage costs no retry.
        return outcome

    def close(self) -> None:
        """Let the log's thread end."""
        self._ended.set()


def _sweep(work: Path) -> None:
    """Remove the folders that killed workers have left. The system has freed their locks."""
    for scratch in work.iterdir():
        with suppress(BlockingIOError, FileNotFoundError), (scratch / _LOCK).open("ab") as lock:
            # Its lock file has content only once it is locked.
            if lock.tell() or time.time() - scratch.stat().st_mtime > _LOCKED_WITHIN_S:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _scratch_folder(work: Path, claim: Claim) -> Iterator[Path]:
    work.mkdir(parents=True, exist_ok=True)
    _sweep(work)
    with (
        tempfile.TemporaryDirectory(prefix=f"{claim.job_id}-", dir=work, ignore_cleanup_errors=True) as name,
        Path(name, _LOCK).open("wb", buffering=0) as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.write(b"in use\n")
        yield Path(name)


@contextmanager
def open_workspace(database: Database, claim: Claim) -> Iterator[Workspace]:
    """Yield the attempt's workspace. Store the attempt's end within the block."""
    store = database.store
    if not isinstance(store, BucketStore):
        yield Workspace(database, claim)
        return
    with (
        _scratch_folder(store.root / _WORK, claim) as scratch,
        store.cache.holding(store.folder(claim.job_id, claim.attempt)),
    ):
        workspace = BucketWorkspace(database, claim, store, scratch)
        try:
            yield workspace
        finally:
            workspace.close()
    store.cache.make_room(0)
