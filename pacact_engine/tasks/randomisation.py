"""The strength of a disturbance in each episode."""

import zlib

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.spec.settings import Disturbances

NOMINAL = Disturbances()
_EITHER_WAY = ("part_height_mm",)


def is_disturbed(limits: Disturbances, *names: str) -> bool:
    """Return whether any of these disturbances differs from the nominal world."""
    return any(getattr(limits, name) != getattr(NOMINAL, name) for name in names)


def strengths(limits: Disturbances, randomised: bool, name: str, seeds: Array) -> Array:
    """Return one disturbance's strength for each episode: its limit, or in training a draw up to that.

    A draw follows from the episode's seed alone, so episodes stay paired across policies.
    """
    nominal, limit = getattr(NOMINAL, name), getattr(limits, name)
    if not randomised or limit == nominal:
        return np.full(len(seeds), limit)
    generators = [np.random.default_rng([seed, zlib.crc32(name.encode())]) for seed in seeds]
    if isinstance(limit, int):
        return np.array([rng.integers(limit + 1) for rng in generators])
    lowest = -1 if name in _EITHER_WAY else 0
    return nominal + (limit - nominal) * np.array([rng.uniform(lowest, 1) for rng in generators])
