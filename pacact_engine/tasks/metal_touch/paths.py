"""Geometry of tip paths: scripted moves, smooth noise and the distance between two paths."""

import numpy as np

from pacact_engine.core.features import Array


def line(start: Array, end: Array, stride: float) -> Array:
    """Evenly spaced points after `start`, up to `end`, about `stride` apart."""
    steps = max(1, round(float(np.linalg.norm(end - start)) / stride))
    return np.linspace(start, end, steps + 1)[1:]


def smooth_noise(rng: np.random.Generator, steps: int) -> Array:
    """(steps, 3) offsets that fade in from zero, with a mean square near that of a unit sine wave."""
    periods = rng.uniform(15, 70, (3, 1, 3))
    phases = rng.uniform(0, 2 * np.pi, (3, 1, 3))
    time = np.arange(steps)[:, None]
    waves = np.sin(2 * np.pi * time / periods + phases).sum(axis=0) / np.sqrt(3)
    return waves * np.minimum((time + 1) / 8, 1)


def frechet(one: Array, other: Array) -> float:
    """The discrete Fréchet distance between (n, d) and (m, d) paths, one anti-diagonal at a time."""
    n, m = len(one), len(other)
    leash = np.full((n + 1, m + 1), np.inf)
    leash[0, 0], leash[1:, 1:] = (
        0,
        np.sqrt(sum((a[:, None] - b) ** 2 for a, b in zip(one.T, other.T, strict=True))),
    )
    flat = leash.ravel()
    for total in range(2, n + m + 1):
        # The cell (i, total - i) lies at total + i * m.
        first, end = total + max(1, total - m) * m, total + min(n, total - 1) * m + 1
        left, above, both = (flat[first - back : end - back : m] for back in (1, m + 1, m + 2))
        np.maximum(np.minimum(np.minimum(left, above), both), flat[first:end:m], out=flat[first:end:m])
    return float(leash[n, m])
