"""A typed client of a pacact server."""

import json
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Literal, Self

import httpx2

from pacact_backend.experiments.schemas import ExperimentDetail, ExperimentPage
from pacact_backend.imports.schemas import ImportItem, Uploaded
from pacact_backend.options import DEFAULT_PORT
from pacact_backend.trials.schemas import Added, TrialItem, TrialPage
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic, visible_files
from pacact_engine.interop.importing.marks import locate_in
from pacact_engine.interop.importing.progress import files_to_upload
from pacact_engine.spec.reading import read_file

Download = Literal["checkpoint", "onnx", "lerobot", "dataset"]
_ACTIVE = ("queued", "running")
_POLL_S = 0.5
_PATIENCE_S = 120.0
"""A wait outlasts a restart of the server, if that takes less."""


class ServerError(PacactError):
    """`status` is the HTTP status, or None if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def _refusal(response: httpx2.Response) -> ServerError:
    response.read()
    is_json = "json" in response.headers.get("content-type", "")
    detail = response.json().get("detail") if is_json else f"{response.url} answered {response.status_code}."
    if isinstance(detail, list):
        detail = "\n".join(f"{problem['field']}: {problem['msg']}" for problem in detail)
    if response.status_code == 401:
        detail = "The server needs a valid API token. Make one on your account's page, and set PACACT_TOKEN."
    return ServerError(str(detail), response.status_code)


@contextmanager
def _zipped(root: Path, members: list[Path]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for member in members:
                archive.write(member, member.relative_to(root))
        file.seek(0)
        yield file


class Client:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        """By default PACACT_URL, or a server on this machine, and PACACT_TOKEN."""
        url = (url or os.environ.get("PACACT_URL") or f"127.0.0.1:{DEFAULT_PORT}").strip().rstrip("/")
        self.url = url if "://" in url else f"http://{url}"
        token = (token or os.environ.get("PACACT_TOKEN") or "").strip()
        try:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            self._http = httpx2.Client(
                base_url=f"{self.url}/api/v1", headers=headers, timeout=httpx2.Timeout(600, connect=10)
            )
        except (httpx2.InvalidURL, ValueError) as error:
            raise ServerError(f"The server's address or token is not valid: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._http.close()

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx2.TransportError as error:
            raise ServerError(
                f"No answer from {self.url}: {error}. Set PACACT_URL to the server's address."
            ) from None

    def _call(self, method: str, path: str, **options: Any) -> bytes:
        with self._stream(method, path, **options) as response:
            return response.read()

    def submit(self, spec: Mapping[str, Any] | str | os.PathLike[str]) -> int:
        """Queue a spec, or the one in a file. Returns the experiment's id."""
        raw = dict(spec) if isinstance(spec, Mapping) else read_file(Path(spec))
        return json.loads(self._call("POST", "/experiments", json=raw))["id"]

    def experiments(
        self, q: str = "", state: str | None = None, page: int = 1, size: int = 50
    ) -> ExperimentPage:
        wanted = {"q": q, "page": page, "size": size} | ({"state": state} if state else {})
        return ExperimentPage.model_validate_json(self._call("GET", "/experiments", params=wanted))

    def show(self, experiment: int) -> ExperimentDetail:
        return ExperimentDetail.model_validate_json(self._call("GET", f"/experiments/{experiment:d}"))

    def wait(
        self, experiment: int, progress: Callable[[ExperimentDetail], None] = lambda _: None
    ) -> ExperimentDetail:
        """Until it has ended, whichever way."""
        found, heard = self.show(experiment), time.monotonic()
        progress(found)
        while found.state in _ACTIVE:
            time.sleep(_POLL_S)
            try:
                found, heard = self.show(experiment), time.monotonic()
            except ServerError as error:
                if (error.status or 503) < 500 or time.monotonic() - heard > _PATIENCE_S:
                    raise
            progress(found)
        return found

    def cancel(self, experiment: int) -> ExperimentDetail:
        return ExperimentDetail.model_validate_json(self._call("POST", f"/experiments/{experiment:d}/cancel"))

    def log(self, job: str) -> str:
        return self._call("GET", f"/jobs/{job}/log").decode()

    def results(self, experiment: int) -> dict[str, Any]:
        """As `summary.json`."""
        return json.loads(self._call("GET", f"/experiments/{experiment:d}/summary"))

    def table(self, experiment: int, name: str = "results") -> dict[str, Any]:
        """Its `title`, `columns`, `values`, `texts` and `note`."""
        return json.loads(self._call("GET", f"/experiments/{experiment:d}/tables/{name}.json"))

    def _save(self, path: str, target: str | os.PathLike[str]) -> Path:
        if (target := Path(target)).exists():
            raise PacactError(f"{target} exists. Choose another name.")
        while True:
            with self._stream("GET", path) as response:
                if response.status_code != 202:
                    with atomic(target) as scratch, scratch.open("wb") as file:
                        file.writelines(response.iter_bytes())
                    return target
            time.sleep(_POLL_S)

    def download(self, experiment: int, target: str | os.PathLike[str]) -> Path:
        """All its results, as a zip."""
        return self._save(f"/experiments/{experiment:d}/archive.zip", target)

    def download_tensorboard(self, experiment: int, target: str | os.PathLike[str]) -> Path:
        """Save its curves so far, as a zip of TensorBoard event files."""
        return self._save(f"/experiments/{experiment:d}/tensorboard.zip", target)

    def download_job(self, job: str, target: str | os.PathLike[str], what: Download = "checkpoint") -> Path:
        """As a zip. An export waits for a worker."""
        return self._save(f"/jobs/{job}/{'exports/' * (what in ('onnx', 'lerobot'))}{what}.zip", target)

    def upload(
        self, source: str | os.PathLike[str], name: str | None = None, rename: Mapping[str, str] | None = None
    ) -> Uploaded:
        """Import a dataset, checkpoint, cell or `pacact run` folder, or a zip of one, and wait for its check.

        `rename` gives pacact's name for a dataset's key, as in `{"joints": "observation.state"}`.
        """
        path = Path(source).resolve(strict=True)
        kind, root = locate_in(path) if path.is_dir() else (None, None)
        members = files_to_upload if kind == "run" else visible_files
        with _zipped(root, members(root)) if root else path.open("rb") as file:
            pairs = [f"{theirs}={ours}" for theirs, ours in (rename or {}).items()]
            named = {"name": name or path.name.removesuffix(".zip"), "rename": pairs}
            sent = Uploaded.model_validate_json(self._call("POST", "/imports", params=named, content=file))
        return self._checked(sent)

    def import_from_hub(self, hub_id: str, rename: Mapping[str, str] | None = None) -> Uploaded:
        """Have the server import a dataset or checkpoint by its Hugging Face id, and wait for its check."""
        body = {"id": hub_id, "rename": [f"{theirs}={ours}" for theirs, ours in (rename or {}).items()]}
        # The answer comes only after the download, however long that takes.
        answer = self._call("POST", "/imports/hub", json=body, timeout=httpx2.Timeout(None, connect=10))
        return self._checked(Uploaded.model_validate_json(answer))

    def _checked(self, sent: Uploaded) -> Uploaded:
        """Wait until a worker has checked an import, and raise its error if it has one."""
        while sent.kind != "run":
            found = ImportItem.model_validate_json(self._call("GET", f"/imports/{sent.id}"))
            if found.error:
                raise PacactError(found.error)
            if found.state not in _ACTIVE:
                break
            time.sleep(_POLL_S)
        return sent

    def combine(
        self, name: str, sources: Sequence[str | Mapping[str, Any]], inputs: Mapping[str, str] | None = None
    ) -> Uploaded:
        """Make a dataset from one or more others, and wait for it.

        A source is a dataset's id, or its `id` with `leave_out` and `corrections_only`. `inputs` gives the
        sources' key for each input, as in `{"observation.force": "observation.wrench"}`.
        """
        parts = [{"id": source} if isinstance(source, str) else dict(source) for source in sources]
        body = {"name": name, "sources": parts, "inputs": None if inputs is None else dict(inputs)}
        return self._checked(Uploaded.model_validate_json(self._call("POST", "/datasets", json=body)))

    def add_trials(self, job: str, source: str | os.PathLike[str], name: str | None = None) -> Added:
        """Record real trials of a job's checkpoint: a folder, a LeRobot recording, a zip of either, or one CSV.

        `name` tells them from other folders' trials. It is by default the folder's own.
        """
        path = Path(source).resolve(strict=True)
        body: AbstractContextManager[IO[bytes]]
        if path.is_dir():
            body = _zipped(path, visible_files(path))
        else:
            body = path.open("rb") if path.suffix.lower() == ".zip" else _zipped(path.parent, [path])
        named = {"name": name or path.name.removesuffix(".zip")}
        with body as file:
            return Added.model_validate_json(
                self._call("POST", f"/jobs/{job}/trials/folder", params=named, content=file)
            )

    def add_trial(
        self,
        job: str,
        outcome: str,
        duration_s: float | None = None,
        notes: str = "",
        force: str | os.PathLike[str] | None = None,
        video: str | os.PathLike[str] | None = None,
    ) -> TrialItem:
        """Record one real trial of a job's checkpoint. `force` and `video` are the paths of its files."""
        fields = {
            "outcome": outcome,
            "duration_s": "" if duration_s is None else str(duration_s),
            "notes": notes,
        }
        with ExitStack() as stack:
            paths = {"force": force, "video": video}
            attached = {
                key: stack.enter_context(Path(path).open("rb")) for key, path in paths.items() if path
            }
            answer = self._call("POST", f"/jobs/{job}/trials", data=fields, files=attached)
        return TrialItem.model_validate_json(answer)

    def trials(self, job: str) -> list[TrialItem]:
        """Return every real trial of a job's checkpoint, oldest first."""
        trials: dict[int, TrialItem] = {}
        page = TrialPage(items=[], total=0, page=0, pages=1)
        while page.page < page.pages:
            wanted = {"page": page.page + 1, "size": 1000}
            page = TrialPage.model_validate_json(self._call("GET", f"/jobs/{job}/trials", params=wanted))
            trials |= {trial.id: trial for trial in page.items}
        return [trials[number] for number in sorted(trials)]
