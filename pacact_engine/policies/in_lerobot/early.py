"""Checkpoints from before LeRobot had processor files, which keep their statistics among their weights."""

from collections.abc import Iterable
from pathlib import Path

PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")
NORMALISERS = ("normalize_inputs.", "normalize_targets.", "unnormalize_outputs.")
"""The starts of the names of an early checkpoint's statistics."""


def is_early(folder: Path, tensor_names: Iterable[str]) -> bool:
    """Return whether a checkpoint has no processor files, and statistics among the tensors of these names."""
    has_processors = any((folder / name).exists() for name in PROCESSORS)
    return not has_processors and any(name.startswith(NORMALISERS) for name in tensor_names)


def statistic_tensors(tensor_names: Iterable[str], feature: str) -> dict[str, str]:
    """Return the name of the tensor that holds each statistic of a feature, such as its `mean`."""
    buffers = [f"{normaliser}buffer_{feature.replace('.', '_')}" for normaliser in NORMALISERS]
    tensors = {}
    for name in tensor_names:
        buffer, _, statistic = name.rpartition(".")
        if buffer in buffers:
            tensors[statistic] = name
    return tensors
