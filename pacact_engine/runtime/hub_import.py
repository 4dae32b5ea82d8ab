"""Importing from the Hugging Face Hub, with no server."""

import math
import tempfile
from pathlib import Path

from pacact_engine.data.renaming import Renaming
from pacact_engine.interop.importing import hub
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.local import import_into


def import_from_hub(store: Path, hub_id: str, renaming: Renaming) -> StageJob:
    """Download a dataset or checkpoint, and import it into a folder that `pacact run --reuse` reads."""
    wanted = hub.parse_hub_id(hub_id)
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=store) as scratch:
        folder = Path(scratch, wanted.name)
        folder.mkdir()
        hub.download(wanted, folder, math.inf)
        return import_into(store, folder, renaming)
