"""Lighting and noise, on any task's colour images."""

import numpy as np

from pacact_engine.core.features import Array, Observation
from pacact_engine.tasks.base import Setup, Step, Task
from pacact_engine.tasks.randomisation import strengths
from pacact_engine.tasks.wrappers.base import Wrapper

_AGE = "age"


class DisturbedImages(Wrapper):
    """Scales each image's brightness, and adds Gaussian noise that follows from the episode's seed and step."""

    def __init__(self, inner: Task, setup: Setup) -> None:
        super().__init__(inner)
        self._setup = setup
        self._seeds = np.zeros(setup.count, np.int64)
        self._age = np.zeros(setup.count, np.int64)
        self._lighting = np.ones(setup.count)
        self._noise = np.zeros(setup.count)

    def reset(self, ids: Array, seeds: Array) -> None:
        self.inner.reset(ids, seeds)
        setup = self._setup
        self._seeds[ids] = seeds
        self._age[ids] = 0
        self._lighting[ids] = strengths(setup.disturbances, setup.randomised, "lighting_scale", seeds)
        self._noise[ids] = strengths(setup.disturbances, setup.randomised, "image_noise", seeds)

    def step(self, ids: Array, actions: Array) -> Step:
        self._age[ids] += 1
        return self.inner.step(ids, actions)

    def sense(self, ids: Array) -> Observation:
        return self.inner.sense(ids) | {_AGE: self._age[ids]}

    def sensed_in(self, poses: Array) -> Observation:
        return self.inner.sensed_in(poses) | {_AGE: np.arange(len(poses))}

    def present(self, ids: Array, sensed: Observation) -> Observation:
        observation = self.inner.present(ids, {key: values for key, values in sensed.items() if key != _AGE})
        cameras = [
            key for key, values in observation.items() if values.ndim == 4 and values.dtype == np.uint8
        ]
        disturbed = {camera: np.empty_like(observation[camera]) for camera in cameras}
        for row, (index, age) in enumerate(zip(ids, sensed[_AGE], strict=True)):
            rng = np.random.default_rng([self._seeds[index], 3, age]) if self._noise[index] else None
            for camera in cameras:
                image = observation[camera][row] * self._lighting[index]
                if rng:
                    image += self._noise[index] * rng.standard_normal(image.shape, np.float32)
                disturbed[camera][row] = image.clip(0, 255).round()
        return observation | disturbed

    def arrays(self) -> dict[str, Array]:
        return {"seeds": self._seeds, "age": self._age, "lighting": self._lighting, "noise": self._noise}
