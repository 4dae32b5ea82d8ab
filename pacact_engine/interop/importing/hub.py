"""Downloading a dataset or a checkpoint from the Hugging Face Hub. Only `huggingface_hub` makes the calls."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from pacact_engine.core.errors import PacactError
from pacact_engine.interop.importing.archives import check_room
from pacact_engine.interop.importing.marks import PICKLES, locate, own_files

if TYPE_CHECKING:
    from huggingface_hub import HfApi

_PART = r"[A-Za-z0-9][A-Za-z0-9._-]{0,95}"
_HUB_ID = re.compile(
    rf"(?:(?P<kind>dataset|model)s/)?(?P<repository>{_PART}/{_PART})(?:@(?P<revision>{_PART}))?"
)
_DOWNLOADS_AT_ONCE = 8
_EARLIER_CHECKPOINTS = "checkpoints"
"""The folder in which `lerobot-train` can upload the checkpoints on the way to its last one."""


class HubId(NamedTuple):
    """A repository, as a user names it."""

    repository: str
    kinds: tuple[str, ...]
    """What it may be: `dataset`, `model` or both."""
    revision: str | None

    @property
    def name(self) -> str:
        """The repository's name without its owner, which its import takes."""
        return self.repository.partition("/")[2]


class _Listing(NamedTuple):
    kind: str
    commit: str
    sizes_bytes: dict[PurePath, int]


def parse_hub_id(text: str) -> HubId:
    """Read `OWNER/NAME`, with `datasets/` or `models/` before it and `@REVISION` after it if need be."""
    match = _HUB_ID.fullmatch(text.strip())
    if match is None:
        raise PacactError(f"Give a Hugging Face id as OWNER/NAME, such as lerobot/pusht, not {text!r:.200}")
    kinds = (match["kind"],) if match["kind"] else ("dataset", "model")
    return HubId(match["repository"], kinds, match["revision"])


def _list(api: "HfApi", wanted: HubId) -> _Listing:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

    listings = []
    for kind in wanted.kinds:
        describe = api.dataset_info if kind == "dataset" else api.model_info
        try:
            info = describe(wanted.repository, revision=wanted.revision, files_metadata=True)
        except (GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError):
            continue
        sizes_bytes = {PurePath(file.rfilename): file.size or 0 for file in info.siblings or ()}
        listings.append(_Listing(kind, str(info.sha), sizes_bytes))
    if not listings:
        at_revision = f" at the revision {wanted.revision}" if wanted.revision else ""
        raise PacactError(
            f"The Hub has no {' or '.join(wanted.kinds)} {wanted.repository}{at_revision}. "
            "A private or gated one needs HF_TOKEN on the machine that downloads it"
        )
    if len(listings) > 1:
        raise PacactError(
            f"The Hub has both a dataset and a model of that name. "
            f"Give datasets/{wanted.repository} or models/{wanted.repository}"
        )
    return listings[0]


def _needed(listing: _Listing) -> list[PurePath]:
    """A repository often holds more than an import takes, and nobody can leave that out as they would from a zip."""
    names = [
        name
        for name in listing.sizes_bytes
        if name.suffix.lower() not in (*PICKLES, ".py") and name.parts[0] != _EARLIER_CHECKPOINTS
    ]
    _, root = locate(names)
    return own_files(names, root)


def download(wanted: HubId, folder: Path, limit_bytes: float) -> None:
    """Download the dataset or checkpoint that a repository holds into an empty folder, all from one commit."""
    # It takes a while to load, and most imports are zips.
    from huggingface_hub import HfApi

    # A token that somebody once saved on the server must not open their private repositories to the whole team.
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"), token=os.environ.get("HF_TOKEN") or False)

    def fetch(name: PurePath) -> None:
        api.hf_hub_download(
            wanted.repository,
            name.as_posix(),
            repo_type=listing.kind,
            revision=listing.commit,
            local_dir=folder,
        )

    try:
        listing = _list(api, wanted)
        names = _needed(listing)
        check_room({name: listing.sizes_bytes[name] for name in names}, folder, limit_bytes, "The repository")
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            list(pool.map(fetch, names))
    except PacactError:
        raise
    except Exception as error:
        # Its errors are those of whichever HTTP library its version uses, and have no common base.
        cause = " ".join(str(error).split())[:300]
        raise PacactError(f"{wanted.repository} could not be downloaded from the Hub: {cause}") from None
    shutil.rmtree(folder / ".cache", ignore_errors=True)
