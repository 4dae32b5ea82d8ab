"""Nested state in one safetensors file: arrays as its tensors, the rest as JSON in its header."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from pacact_engine.core.features import Array
from pacact_engine.core.files import atomic

_ARRAY = "__array__"


def write_snapshot(path: Path, state: dict[str, Any]) -> None:
    """Torch tensors come back as NumPy arrays, and all keys as text."""
    arrays: dict[str, Array] = {}

    def set_aside(value: Any) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.array(
            value if isinstance(value, np.ndarray) else value.numpy(force=True), order="C"
        )
        return {_ARRAY: name}

    header = json.dumps(state, default=set_aside)
    with atomic(path) as scratch:
        save_file(arrays, scratch, metadata={"state": header})


def read_snapshot(path: Path) -> dict[str, Any]:
    with safe_open(path, "numpy") as file:
        return json.loads(
            file.metadata()["state"],
            object_hook=lambda one: file.get_tensor(one[_ARRAY]) if _ARRAY in one else one,
        )
