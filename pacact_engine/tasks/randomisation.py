"""The strength of a disturbance in each episode."""

import zlib

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.spec.settings import Disturbances

NOMINAL = Disturbances()
_FACTORS = ("friction_scale", "stiffness_scale", "lighting_scale")
_SIGNED = ("part_height_mm",)


def is_disturbed(limits: Disturbances, *names: str) -> bool:
    """Return whether any of these disturbances differs from the nominal world."""
    return any(getattr(limits, name) != getattr(NOMINAL, name) for name in names)


def strengths(limits: Disturbances, randomised: bool, name: str, seeds: Array) -> Array:
    """Return one disturbance's strength for each episode: its limit, or in training a draw up to that.

    Draws fall to both sides of nominal: a factor lies between 1 / limit and the limit, evenly in its logarithm,
    and a height between minus and plus the limit. The rest have no sign, and lie between 0 and the limit.
    A draw follows from the episode's seed alone, so episodes stay paired across policies.
    """
    nominal, limit = getattr(NOMINAL, name), getattr(limits, name)
    if not randomised or limit == nominal:
        return np.full(len(seeds), limit)
    generators = [np.random.default_rng([seed, zlib.crc32(name.encode())]) for seed in seeds]
    if isinstance(limit, int):
        return np.array([rng.integers(limit + 1) for rng in generators])
    draws = np.array([rng.uniform(-1, 1) for rng in generators])
    if name in _FACTORS:
        return limit**draws
    return limit * (draws if name in _SIGNED else np.abs(draws))
