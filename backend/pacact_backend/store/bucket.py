"""The objects below one prefix of an S3 bucket. This is the one module that calls obstore."""

import hashlib
import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import BinaryIO

from obstore.exceptions import BaseError
from obstore.store import S3Store

from pacact_backend.store.base import Stat
from pacact_backend.store.errors import DamagedFileError, StoreError
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic
from pacact_engine.runtime.manifest import CHANGED, MISSING, FileRecord

Tick = Callable[[], None]
"""Is called whenever a transfer has moved on."""

PART_BYTES = 5 * 2**20
"""The smallest part that S3 takes. A larger file goes in parts, and appears only once it has them all."""
_MOST_PARTS = 9_000
_PARTS_AT_ONCE = 4
_BLOCK_BYTES = 2**20
_UPLOAD_PATIENCE = 12
"""The store is silent until a whole part has arrived, so an upload may take this many timeouts."""
_HASH = "sha256"
"""The name of the metadata in which each object carries its own hash."""
_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def _client(url: str, silence_s: float) -> S3Store:
    # Without keys, obstore would ask a cloud's metadata service, and take whatever role the machine has.
    if absent := [name for name in _KEY_VARIABLES if not os.environ.get(name)]:
        raise PacactError(f"The store {url} needs its keys. Set {' and '.join(absent)}.")
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    endpoint = next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES)), "").strip()
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint):
        raise PacactError("AWS_ENDPOINT_URL must look like https://host or http://host:8333")
    silence = timedelta(seconds=silence_s)
    return S3Store(
        bucket,
        prefix=prefix or None,
        config={"endpoint": endpoint} if endpoint else None,
        client_options={
            "allow_http": endpoint.startswith("http://"),
            "connect_timeout": silence,
            "read_timeout": silence,
            "timeout": timedelta(days=1),
        },
        retry_config={"max_retries": 3, "retry_timeout": silence / 2},
    )


def _version(etag: str | None) -> int:
    """Make a number of an ETag, which some stores quote in one answer and not in another."""
    digest = hashlib.sha256((etag or "").strip('"').encode())
    return int(digest.hexdigest()[:15], 16)


def _reason(error: Exception) -> str:
    """Pick the cause out of obstore's message. The rest is long, and may quote the request's signature."""
    text = str(error)
    if answer := re.search(r"<Code>([^<]*)</Code>\s*<Message>([^<]*)", text):
        return f"it answers {answer[1]} ({answer[2].strip().rstrip('.')})"
    if status := re.search(r"status code: (\d+[\w ]*)", text):
        return f"it answers {status[1].strip()}"
    if re.search("timed ?out|timeout\\b(?!:)", text, re.IGNORECASE):
        return "it did not answer in time"
    if cause := re.search(r'message: "([^"]+)"', text):
        return cause[1].lower()
    return text.partition("\n")[0].rpartition(" - ")[2]


def _start_of(file: BinaryIO, size_bytes: int, tick: Tick) -> Iterator[bytes]:
    """Yield a file's first bytes. They stay the same while a job appends to it, or replaces it."""
    file.seek(0)
    while block := file.read(min(_BLOCK_BYTES, size_bytes - file.tell())):
        tick()
        yield block


class Bucket:
    """Reads and writes objects by their keys inside the prefix. Any trouble with the store is a `StoreError`."""

    def __init__(self, url: str, timeout_s: float) -> None:
        self.url = url
        self._client = _client(url, timeout_s)
        self._uploader = _client(url, timeout_s * _UPLOAD_PATIENCE)

    @contextmanager
    def _asking(self, to: str, may_be_absent: bool = False) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            is_of_our_disk = isinstance(error, OSError) and error.errno is not None
            if is_of_our_disk or (may_be_absent and isinstance(error, FileNotFoundError)):
                raise
            raise StoreError(f"The store {self.url} could not {to}: {_reason(error)}.") from None

    def listing(self, prefix: str, is_shallow: bool = False) -> dict[str, Stat]:
        """Return the objects below a prefix, or only those right at it, by the rest of their keys."""
        with self._asking("list its files"):
            if is_shallow:
                objects = self._client.list_with_delimiter(prefix)["objects"]
            else:
                objects = self._client.list(prefix).collect()
        return {
            meta["path"].removeprefix(f"{prefix}/"): Stat(
                meta["size"], _version(meta["e_tag"]), meta["last_modified"].timestamp()
            )
            for meta in objects
            if meta["path"].startswith(f"{prefix}/")
        }

    def blocks(self, key: str, first_byte: int = 0) -> Generator[bytes]:
        """Yield an object's content. Raise `FileNotFoundError` if there is none."""
        with self._asking("send a file", may_be_absent=True):
            answer = self._client.get(key, options={"range": {"offset": first_byte}} if first_byte else {})
            yield from map(bytes, answer.stream(_BLOCK_BYTES))

    def download(self, key: str, path: Path, sha256: str, tick: Tick) -> None:
        """Write an object to `path`, if it has that hash. With an empty `sha256`, the one that it carries counts."""
        digest = hashlib.sha256()
        with atomic(path) as scratch, scratch.open("wb") as file:
            try:
                with self._asking("send a file", may_be_absent=True):
                    answer = self._client.get(key)
                    expected = sha256 or answer.attributes.get(_HASH)
                    for block in answer.stream(_BLOCK_BYTES):
                        digest.update(block)
                        file.write(block)
                        tick()
            except FileNotFoundError:
                raise DamagedFileError(path, MISSING) from None
            if expected and digest.hexdigest() != expected:
                raise DamagedFileError(path, CHANGED)

    def upload(self, file: BinaryIO, key: str, tick: Tick = lambda: None) -> FileRecord:
        """Store an open file, as long as it is now, with its hash. Return what a manifest says of the object."""
        size_bytes = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256()
        for block in _start_of(file, size_bytes, tick):
            digest.update(block)
        put = partial(self._uploader.put, key, attributes={_HASH: digest.hexdigest()})
        blocks = _start_of(file, size_bytes, tick)
        with self._asking("keep a file"):
            if size_bytes <= PART_BYTES:
                stored = put(b"".join(blocks), use_multipart=False)
            else:
                part_bytes = max(PART_BYTES, size_bytes // _MOST_PARTS)
                stored = put(blocks, chunk_size=part_bytes, max_concurrency=_PARTS_AT_ONCE)
        return FileRecord(size_bytes, digest.hexdigest(), _version(stored["e_tag"]))

    def write(self, key: str, content: bytes) -> None:
        """Store a few bytes."""
        with self._asking("keep a file"):
            self._client.put(key, content, use_multipart=False)

    def delete(self, keys: Sequence[str]) -> None:
        """Remove objects, whether or not they exist."""
        if keys:
            with self._asking("remove files"):
                self._client.delete(list(keys))
