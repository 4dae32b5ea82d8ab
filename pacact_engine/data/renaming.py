"""Reading a dataset's features under other names. The files keep the names that they came with."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, ENVIRONMENT_STATE, FORCE, IMAGE_PREFIX, STATE
from pacact_engine.core.files import reading
from pacact_engine.data.bounded import read_checked_json
from pacact_engine.data.metadata import INDICES, INFO, NUMERIC, Feature

RENAMING = "meta/pacact_renaming.json"
"""In an imported dataset: our name for each feature that is renamed, by the dataset's name for it."""

Renaming = dict[str, str]

_OPENPI_VECTORS = {"actions": ACTION, "state": STATE, "observation/state": STATE}
_OPENPI_CAMERAS = {
    "image": f"{IMAGE_PREFIX}front",
    "observation/image": f"{IMAGE_PREFIX}front",
    "wrist_image": f"{IMAGE_PREFIX}wrist",
    "observation/wrist_image": f"{IMAGE_PREFIX}wrist",
}
_MAX_NAME_LENGTH = 100


def parse_renaming(pairs: Iterable[str]) -> Renaming:
    """Read texts such as `actions=action`. Blank ones are skipped."""
    renaming: Renaming = {}
    for pair in filter(str.strip, pairs):
        theirs, _, ours = (part.strip() for part in pair.partition("="))
        if not (theirs and ours):
            raise PacactError(f"Give each key to rename as THEIRS=OURS, such as actions=action, not {pair!r}")
        if renaming.setdefault(theirs, ours) != ours:
            raise PacactError(f"{theirs} is renamed twice")
    return renaming


def stored_renaming(root: Path) -> Renaming:
    """Return the renaming that a dataset was imported with, if any."""
    if not (root / RENAMING).exists():
        return {}
    with reading(root / RENAMING) as path:
        return TypeAdapter(Renaming).validate_python(read_checked_json(path))


def with_openpi_names(features: Mapping[str, Feature], given: Renaming) -> Renaming:
    """Add openpi's usual names to `given`, wherever our name for the same thing is still free."""
    renaming = dict(given)
    for theirs, feature in features.items():
        if not feature.is_known and (theirs in given or theirs in _OPENPI_CAMERAS | _OPENPI_VECTORS):
            raise PacactError(f"{INFO}: {theirs} has the unknown dtype {feature.dtype!r}")
        ours = (_OPENPI_CAMERAS if feature.is_camera else _OPENPI_VECTORS).get(theirs)
        taken = {renaming.get(key, key) for key in features}
        if ours and ours not in taken:
            renaming.setdefault(theirs, ours)
    return renaming


def stored_names(features: Mapping[str, Feature], renaming: Renaming) -> dict[str, str]:
    """Return the dataset's name for each feature, by ours. A renaming that cannot hold is refused."""
    for theirs, ours in renaming.items():
        if theirs not in features or theirs in INDICES:
            offered = ", ".join(key for key in features if key not in INDICES)
            raise PacactError(f"{theirs} cannot be renamed. The dataset's keys are: {offered}")
        if ours in INDICES or not ours.isprintable() or len(ours) > _MAX_NAME_LENGTH:
            raise PacactError(f"{theirs} cannot be renamed to {ours!r}")
        if ours in (ACTION, STATE, ENVIRONMENT_STATE, FORCE) and not NUMERIC.fullmatch(
            features[theirs].dtype
        ):
            raise PacactError(f"{theirs} cannot be {ours}: it holds {features[theirs].dtype}s, not numbers")
        if ours.startswith(IMAGE_PREFIX) and not features[theirs].is_camera:
            raise PacactError(f"{theirs} cannot be {ours}: it is not a camera")
    names: dict[str, str] = {}
    for theirs in features:
        ours = renaming.get(theirs, theirs)
        if names.setdefault(ours, theirs) != theirs:
            raise PacactError(f"Both {names[ours]} and {theirs} would be {ours}. Rename one of them")
    return names
