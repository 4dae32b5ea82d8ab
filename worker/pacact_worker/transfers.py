"""What a job's process fetches from the bucket and sends to it.

That process does all of it, so the worker is free to renew the lease, and no transfer outlives the lease.
"""

import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pacact_backend.settings import load_settings
from pacact_backend.store.errors import DamagedFileError, StoreError
from pacact_backend.store.opening import open_bucket_store
from pacact_backend.store.s3 import BucketStore
from pacact_backend.store.sending import SAVED_STATE, Sender, in_parallel
from pacact_engine.core.files import write_json
from pacact_engine.core.layout import MANIFEST, RESULT
from pacact_engine.runtime.context import Context
from pacact_engine.runtime.manifest import Manifest

DAMAGE = "damage.json"
"""Left beside the job's folder if an input proves damaged: what is wrong with which file, by the input's id."""
_LONGEST_PAUSE_S = 2.0
_SHORTEST_PAUSE_S = 0.2


class Transfers(BaseModel):
    """What the worker knows from the database, and the job's process needs for its transfers."""

    installation: str | None
    job_id: str
    attempt: int
    first_usable: int
    """The earliest attempt whose saved state this one may resume from."""
    inputs: list[tuple[str, int]]
    manifests: dict[str, Manifest | None]
    """Of each input that has finished."""
    is_import: bool


class _Inputs(Sequence[Path]):
    """A job's inputs, each fetched when it is first asked for. So a test downloads no dataset."""

    def __init__(self, folders: Sequence[Path], fetch: Callable[[Path], None]) -> None:
        self._folders = folders
        self._fetch = fetch
        self._fetched: set[Path] = set()

    def __len__(self) -> int:
        return len(self._folders)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Inputs(self._folders[index], self._fetch)
        folder = self._folders[index]
        if folder not in self._fetched:
            self._fetch(folder)
            self._fetched.add(folder)
        return folder


class _Attempt:
    """The transfers of one attempt."""

    def __init__(self, transfers: Transfers, store: BucketStore, context: Context, held: ExitStack) -> None:
        self._transfers = transfers
        self._store = store
        self._context = context
        self._held = held
        self._target = store.folder(transfers.job_id, transfers.attempt)
        self._sender = Sender(store.bucket, context.folder, store.key(self._target))
        self._earlier: list[int] = []
        self._complaint: str | None = None

    def _download_all(self, source: Path, names: Sequence[str], folder: Path) -> None:
        def download(name: str) -> None:
            self._store.bucket.download(self._store.key(source / name), folder / name, "", self._context.tick)

        in_parallel(download, names)

    def _fetch_input(self, folder: Path) -> None:
        self._held.enter_context(self._store.cache.holding(folder))
        records = self._store.records(folder)
        self._store.drop_strays(folder, records)
        try:
            self._store.fill(folder, records, self._context.tick)
        except DamagedFileError as error:
            job_id = folder.parent.name
            if self._transfers.manifests[job_id] is None:
                raise StoreError(f"Job {job_id} moved on while its files were being fetched.") from None
            name = error.path.relative_to(folder).as_posix()
            write_json(self._context.folder.with_name(DAMAGE), {job_id: {name: error.problem}})
            raise

    def fetch_inputs(self) -> Sequence[Path]:
        """Return the inputs' folders. The last, which every stage reads, is fetched at once."""
        if self._transfers.is_import:
            source = self._store.upload_folder(self._transfers.job_id)
            folder = self._context.folder.with_name("upload")
            listed = self._store.listing(source)
            self._store.cache.make_room(2 * sum(stat.size_bytes for stat in listed.values()))
            folder.mkdir()
            self._download_all(source, list(listed), folder)
            return [folder]
        folders = [self._store.folder(job_id, attempt) for job_id, attempt in self._transfers.inputs]
        inputs = _Inputs(folders, self._fetch_input)
        list(inputs[-1:])
        return inputs

    def inherit(self) -> None:
        """Start from the latest earlier attempt whose saved state is whole."""
        transfers = self._transfers
        folder = self._context.folder
        attempts = self._store.attempts(transfers.job_id)
        if transfers.attempt in attempts:
            self._store.remove(self._target)  # What an interrupted `clean` left of a forgotten job.
        self._earlier = [
            number for number in attempts if transfers.first_usable <= number < transfers.attempt
        ]
        for number in self._earlier:
            if SAVED_STATE in attempts[number]:
                names = [name for name in attempts[number] if name not in (RESULT, MANIFEST)]
                try:
                    self._download_all(self._store.folder(transfers.job_id, number), names, folder)
                    break
                except DamagedFileError as error:
                    name = error.path.relative_to(folder)
                    self._context.log(f"The work of attempt {number} is skipped: {name} {error.problem}")
                    shutil.rmtree(folder)
        folder.mkdir(exist_ok=True)

    def _drop_earlier(self) -> None:
        while self._earlier:
            self._store.remove(self._store.folder(self._transfers.job_id, self._earlier.pop()))

    def _try(self, send: Callable[[], None], consequence: str) -> bool:
        """Return whether the files went. The log has one line for an outage, and one for its end."""
        try:
            send()
        except StoreError as error:
            if self._complaint != consequence:
                self._context.log(f"{error} {consequence}")
            self._complaint = consequence
            return False
        if self._complaint:
            self._context.log("The store takes files again")
        self._complaint = None
        return True

    def _keep_sending(self, ended: threading.Event) -> None:
        pause_s = min(max(self._context.checkpoint_interval_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        while not ended.wait(pause_s):
            self._try(self._sender.send_progress, "The job carries on, and saves on this machine.")
            if SAVED_STATE in self._sender.sent:
                self._drop_earlier()

    @contextmanager
    def sending_meanwhile(self) -> Iterator[None]:
        """Upload the job's work as it appears. The job never waits: over a slow link, some states are skipped."""
        ended = threading.Event()
        thread = threading.Thread(target=self._keep_sending, args=[ended], name="sender", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            # From here on, a transfer is the job's progress. Before, it could have hidden a stall.
            self._sender.tick = self._context.tick
            while thread.is_alive():
                self._context.tick()
                thread.join(1)

    def _insist(self, send: Callable[[], None]) -> None:
        """This machine has the only copy of the work, so the job waits for as long as the store is away or full."""
        while not self._try(send, "The job waits until its files can be uploaded."):
            self._context.tick()
            time.sleep(_LONGEST_PAUSE_S)

    def send_progress(self) -> None:
        """Upload what a job that has stopped or failed leaves: its saved state, and its best checkpoint."""
        self._insist(partial(self._sender.send_progress, is_last=True))

    def send_output(self) -> None:
        """Upload a finished job's output, and keep it in the cache for the next stage."""
        self._insist(partial(self._sender.send_all, has_manifest=True))
        self._drop_earlier()
        self._store.keep_copy(self._context.folder, self._target, self._sender.sent, linger_s=0)


@contextmanager
def transferring(path: Path, context: Context) -> Iterator[None]:
    """Fetch what a job needs, let it run within the block, and send what it makes. `path` holds its `Transfers`."""
    transfers = Transfers.model_validate_json(path.read_bytes())
    store = open_bucket_store(
        load_settings(None), lambda: transfers.installation, lambda job_id, _: transfers.manifests[job_id]
    )
    with ExitStack() as held:
        attempt = _Attempt(transfers, store, context, held)
        context.inputs = attempt.fetch_inputs()
        attempt.inherit()
        try:
            with attempt.sending_meanwhile():
                yield
        except StoreError:
            raise
        except Exception:
            attempt.send_progress()
            raise
        attempt.send_output()
