"""The one interface to the files of jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from pacact_backend.jobs import files
from pacact_engine.runtime.manifest import Damage, Manifest

MARK = "installation-id"
"""A file at the top of the store. It holds the id of the database that the store belongs with."""
LOG_TAIL_BYTES = 32_000

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Stat(NamedTuple):
    """What a listing says of one file."""

    size_bytes: int
    version: int
    """A number that changes whenever the file does."""
    modified_at: float


class Store(ABC):
    """Keeps the output and the log of each job, and the uploads that imports read.

    A file is named by a path below `root`, and lies at that path once it has been fetched. Any method may wait
    for the network, and raise `StoreError`. So call them outside of database transactions.
    """

    root: Path
    name: str
    """The home folder's path, or the bucket's URL."""

    def folder(self, job_id: str, attempt: int) -> Path:
        """Name the folder of one attempt of a job. Nothing is fetched."""
        return files.attempt_folder(self.root, job_id, attempt)

    def upload_folder(self, job_id: str) -> Path:
        """Name the folder that an import reads. It goes when the import has ended, whichever way."""
        return files.upload_folder(self.root, job_id)

    def for_each(self, action: Callable[[Item], Answer], items: Iterable[Item]) -> Iterable[Answer]:
        """Return the answers of an action that asks the store something, in the order of its items."""
        return map(action, items)

    @abstractmethod
    def fetch(self, path: Path, with_videos: bool = True) -> Path:
        """Make a file or a folder of an attempt ready to be opened, if the store has it, and return `path`.

        Open it within a minute or two, and fetch it again for a later request.
        """

    @abstractmethod
    def prefetch(self, paths: Iterable[Path]) -> None:
        """Fetch files side by side that are about to be read in turn. An error is left for that reading to meet."""

    @abstractmethod
    def listing(self, folder: Path) -> dict[str, Stat]:
        """Return every visible file below a folder, by its path inside the folder."""

    @abstractmethod
    def glance(self, folder: Path) -> Collection[str]:
        """Return the names at the top of an attempt's folder, for a page that polls.

        They may be a few seconds old. It never waits long or fails: without an answer, the last one stands.
        """

    @abstractmethod
    def blocks(self, path: Path) -> Generator[bytes]:
        """Yield a file's content piece by piece, from the store itself. Raise `FileNotFoundError` if it is absent."""

    @abstractmethod
    def compare(self, folder: Path, manifest: Manifest, reread: Collection[str]) -> tuple[Manifest, Damage]:
        """Check a folder against its manifest. Return the manifest with renewed versions, and the damage.

        A file is hashed if it is in `reread` or has been written to since it was last hashed.
        """

    @abstractmethod
    def manifest(self, folder: Path) -> Manifest:
        """Read the manifest in an attempt's folder, which this machine has just stored. That needs no network."""

    @abstractmethod
    def put(self, source: Path, folder: Path) -> None:
        """Move a folder from the home's disk into the store, in the place of whatever is there."""

    @abstractmethod
    def write(self, path: Path, blocks: Iterable[bytes]) -> None:
        """Store one file, whole or not at all."""

    @abstractmethod
    def remove(self, folder: Path) -> None:
        """Remove a folder if that can be done now. Otherwise `pacact clean` finds it."""

    @abstractmethod
    def latest_attempt(self, job_id: str) -> int:
        """Return the attempt that holds an unfinished job's latest work, or 0."""

    @abstractmethod
    def set_aside(self, job_id: str, first_usable: int, attempt: int) -> None:
        """See to it that `attempt` inherits only from those between `first_usable` and itself."""

    @abstractmethod
    def log(self, job_id: str) -> Generator[bytes]:
        """Yield the log of all of a job's attempts."""

    @abstractmethod
    def log_tail(self, job_id: str) -> str:
        """Return the end of a job's log."""

    @abstractmethod
    def problem(self) -> str | None:
        """Say why a job could not keep its output now, if there is a reason. The answer may be seconds old."""

    @abstractmethod
    def read_mark(self) -> str | None:
        """Return the id of the installation that the store belongs to."""

    @abstractmethod
    def write_mark(self, installation: str) -> None:
        """Say that the store belongs to an installation."""
