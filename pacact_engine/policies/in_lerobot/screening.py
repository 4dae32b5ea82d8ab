"""Refusing a LeRobot checkpoint that names code outside LeRobot, or a file outside its own folder."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import visible_files
from pacact_engine.data.bounded import read_checked_json
from pacact_engine.policies.in_lerobot.description import POLICY_TYPES
from pacact_engine.policies.in_lerobot.early import PROCESSORS
from pacact_engine.policies.lerobot_config import CONFIG

_NAMES_OF_CODE = ("auto_map", "custom_pipelines", "_target_", "trust_remote_code", "discover_packages_path")
"""Keys by which transformers, Hydra and LeRobot are told to import something."""
_RECORD_OF_TRAINING = "train_config.json"
_UNREAD_PATHS = ("pretrained_path",)
"""It records where training started, and LeRobot replaces it on loading."""


def _entries(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every value in some JSON, at any depth, with the key that it stands under."""
    yield key, value
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from _entries(inner, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from _entries(inner, key)


def _refuse_code(path: Path, key: str, value: Any) -> None:
    is_foreign_class = key == "class" and not str(value).startswith("lerobot.")
    if is_foreign_class or (key in _NAMES_OF_CODE and value):
        raise PacactError(f"{path} names code outside LeRobot, which is never run: {key} is {value!r:.200}")


def _refuse_outside_file(path: Path, key: str, value: Any) -> None:
    if not isinstance(value, str) or key in _UNREAD_PATHS:
        return
    if value.startswith(("/", "~")) or "://" in value or ".." in PurePosixPath(value).parts:
        raise PacactError(
            f"{path} names a file outside its folder, which is never read: {key} is {value!r:.200}"
        )


def screen(folder: Path) -> None:
    """Raise a `PacactError` unless LeRobot would run only its own code on the checkpoint, and read only its files."""
    for path in visible_files(folder):
        if path.suffix == ".py":
            raise PacactError(f"{path} is code outside LeRobot, which is never run. Leave it out")
        if path.parent == folder and path.name in (CONFIG, *PROCESSORS):
            for key, value in _entries(read_checked_json(path)):
                _refuse_code(path, key, value)
                _refuse_outside_file(path, key, value)
        elif path.name.endswith(CONFIG) and path.name != _RECORD_OF_TRAINING:
            # A tokenizer's or a backbone's, which also record where they were first loaded from.
            for key, value in _entries(read_checked_json(path)):
                _refuse_code(path, key, value)
    policy_type = read_checked_json(folder / CONFIG)["type"]
    if policy_type not in POLICY_TYPES:
        raise PacactError(
            f"{folder / CONFIG} names code outside LeRobot, which is never run: its type is {policy_type!r:.200}. "
            f"LeRobot's are: {', '.join(sorted(POLICY_TYPES))}"
        )
