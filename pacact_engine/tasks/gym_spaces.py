"""Gymnasium's observations and actions, to ours and back."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import IMAGE_PREFIX, STATE, Array, Observation

Path = tuple[str, ...]
"""The keys that lead to one part of a nested observation."""

_ROUNDING = 1e-6
"""An action this little outside its limits, as after a cast to float32, counts as inside."""


def _leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict):
        for key, inner in space.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, space


def _is_image(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.shape[2:] == (3,)


def _camera_names(paths: list[Path]) -> dict[Path, str]:
    """Name each camera by its own key, or by its whole path where two have the same key."""
    short = {path: path[-1].removeprefix(IMAGE_PREFIX) if path else "main" for path in paths}
    counts = Counter(short.values())
    names = {path: name if counts[name] == 1 else ".".join(path) for path, name in short.items()}
    if len(set(names.values())) < len(names):
        raise PacactError(f"Two cameras would have the same name: {sorted(names.values())}. Rename one.")
    return {path: IMAGE_PREFIX + name for path, name in names.items()}


class ObservationCodec:
    """Gives each uint8 RGB part its own name, and flattens all else into the state."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        leaves = dict(_leaves(space))
        self._cameras = _camera_names([path for path, leaf in leaves.items() if _is_image(leaf)])
        self._vectors = {path: leaf for path, leaf in leaves.items() if path not in self._cameras}

    def observation(self, value: Any) -> Observation:
        """Return one of the environment's observations under our names."""
        observation = {name: np.array(reduce(getitem, path, value)) for path, name in self._cameras.items()}
        if self._vectors:
            parts = [
                spaces.flatten(leaf, reduce(getitem, path, value)) for path, leaf in self._vectors.items()
            ]
            observation[STATE] = np.concatenate([np.asarray(part, np.float32) for part in parts])
        return observation


class ActionCodec:
    """Takes a Box's actions as flat vectors. A discrete action is learnt as one score for each choice."""

    def __init__(self, space: spaces.Space[Any], limits: tuple[Any, Any] | None) -> None:
        if not isinstance(space, spaces.Box | spaces.Discrete):
            raise PacactError(f"Actions must be a Box or Discrete, not {space}. Wrap the environment.")
        self._space = space
        self.size = spaces.flatdim(space)
        if isinstance(space, spaces.Discrete):
            limits = -np.inf, np.inf
        elif limits is None:
            limits = space.low, space.high
        self._low, self._high = (
            np.broadcast_to(np.ravel(limit).astype(float), self.size) for limit in limits
        )

    def bounds(self) -> tuple[Array, Array]:
        """Return the lowest and the highest action. They may be infinite."""
        return self._low, self._high

    def flat(self, native: Any) -> Array:
        """Return one of the environment's actions as a vector."""
        return np.asarray(spaces.flatten(self._space, native), float)

    def native(self, action: Array) -> Any:
        """Return a vector as the environment takes it, within the limits."""
        if isinstance(self._space, spaces.Discrete):
            return int(self._space.start + action.argmax())
        return action.clip(self._low, self._high).reshape(self._space.shape).astype(self._space.dtype)

    def outside(self, actions: Array) -> Array:
        """Return which numbers of (n, d) actions lie outside the limits."""
        return (actions < self._low - _ROUNDING) | (actions > self._high + _ROUNDING)

    def check_demonstrated(self, actions: Array) -> None:
        """Raise if a demonstration would record one action and execute another."""
        for row, column in np.argwhere(self.outside(actions))[:1]:
            raise PacactError(
                f"The demonstrator gave {actions[row, column]:.4g} for action {column}, outside its limits of "
                f"{self._low[column]:g} to {self._high[column]:g}. If the environment declares its Box wrongly, "
                "return the true limits from the task's `action_limits`. Otherwise clip in `demonstrate`."
            )
