"""A network with all that stands between it and physical units."""

from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pacact_engine.core.features import (
    ACTION,
    BASE_ACTIONS,
    ENVIRONMENT_STATE,
    STATE,
    Array,
    Observation,
    is_depth,
    split_key,
)
from pacact_engine.policies.acceleration import Accelerated, accelerate
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.correction import Corrected
from pacact_engine.policies.network import ChunkNetwork, Inputs
from pacact_engine.policies.normalisation import Scale, pixel_unit
from pacact_engine.policies.playback import play_back
from pacact_engine.spec.catalog import POLICIES
from pacact_engine.spec.settings import Sampling


def _library(values: Any) -> Any:
    """Observations are NumPy arrays, except while a policy is traced for export."""
    return torch if isinstance(values, Tensor) else np


def state_input(config: PolicyConfig, joints: Array) -> Array:
    """Return the joint angles, with the tip's position after them if the policy sees that."""
    if not (config.arm and config.sees_tip):
        return joints
    library = _library(joints)
    # `hstack` would be exported with ONNX's Sequence operators, which TensorRT lacks.
    return library.concatenate([joints, config.arm.tip(joints, library)], -1)


def action_origin(config: PolicyConfig, observation: Observation) -> Array | float:
    """Return what the network's actions are measured from, to broadcast over (n, steps, d)."""
    if not (config.arm and config.relative_actions):
        return 0.0
    return config.arm.pose(observation[STATE], _library(observation[STATE]))[:, None]


def _network(config: PolicyConfig) -> ChunkNetwork:
    if not config.corrected:
        network = resolve_name(POLICIES[config.policy].network)(config)
    elif BASE_ACTIONS in config.inputs:
        network = Corrected(config, None)
    else:
        network = Corrected(config, _network(config.model_copy(update={"corrected": False, "paced": False})))
    network.config = config
    return network


class Policy:
    """Normalises observations, runs the network, and turns its output into physical actions."""

    def __init__(self, config: PolicyConfig, scales: dict[str, Scale], device: torch.device) -> None:
        self.config = config
        self.scales = scales
        self.device = device
        self.info = POLICIES[config.policy]
        self.model: Any = _network(config)
        self.model.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.sampling = Sampling()
        self._accelerated: Accelerated | None = None

    def freeze(self) -> "Policy":
        """Promise that the weights will never change, so that a single observation can take a faster path."""
        self.model.requires_grad_(False)
        if self.info.traceable and not self.info.samples:
            blank = {key: np.zeros((1, *shape), np.float32) for key, shape in self.config.inputs.items()}
            self._accelerated = accelerate(self.model, self.inputs(blank), self.config.predicted_steps)
        return self

    def tensor(self, values: Array) -> Tensor:
        """Put values on the policy's device, as float32."""
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def image(self, camera: str, values: Array | Tensor) -> Tensor:
        """Turn (n, height, width, channels) pixels into normalised (n, 3, height, width) values.

        Depth is repeated in all three channels, so that it goes through the same backbone as colour.
        """
        mean, std = self.scales[camera]
        shape = self.config.inputs[camera]
        # Whole rows at a time: broadcasting over a last axis of 3 is several times slower.
        gain = self.tensor(np.tile(1 / (pixel_unit(shape) * std), values.shape[2]))
        shift = self.tensor(np.tile(mean / std, values.shape[2]))
        rows = torch.as_tensor(values, device=self.device).flatten(2).float().mul_(gain).sub_(shift)
        image = rows.view(values.shape).permute(0, 3, 1, 2)
        if camera in self.config.shrink:
            image = functional.avg_pool2d(image, self.config.shrink[camera])
        return image.expand(-1, 3, -1, -1) if is_depth(shape) else image

    def _vector(self, key: str, values: Array) -> Tensor:
        if split_key(key)[0] == STATE:
            values = state_input(self.config, values)
        mean, std = self.scales[key]
        library = _library(values)
        return self.tensor((values - library.asarray(mean)) / library.asarray(std))

    def inputs(self, observation: Observation) -> Inputs:
        """Normalise the declared inputs of a batch, and for a correction the base's chunk. Other keys are ignored."""
        inputs = {camera: self.image(camera, observation[camera]) for camera in self.config.cameras}
        for name, keys in (
            (STATE, self.config.state_keys),
            (ENVIRONMENT_STATE, self.config.environment_keys),
        ):
            if keys:
                inputs[name] = torch.cat([self._vector(key, observation[key]) for key in keys], dim=1)
        if self.config.corrected and BASE_ACTIONS in observation:
            inputs[BASE_ACTIONS] = self.normalised(observation[BASE_ACTIONS], observation)
        return inputs

    def action_scale(self, steps: int) -> Scale:
        """Return the mean and the spread of the first `steps` actions, each (steps, d)."""
        shape = self.config.network.chunk_size, self.config.action_size
        mean, std = (np.broadcast_to(values.reshape(-1, shape[1]), shape) for values in self.scales[ACTION])
        return Scale(mean[:steps], std[:steps])

    def _action_scale_tensors(self, steps: int) -> tuple[Tensor, Tensor]:
        mean, std = self.action_scale(steps)
        return self.tensor(mean.copy()), self.tensor(std.copy())

    def normalised(self, actions: Array, observation: Observation) -> Tensor:
        """Turn (n, steps, d) physical actions into the network's."""
        mean, std = self.action_scale(actions.shape[1])
        library = _library(actions)
        offsets = actions - action_origin(self.config, observation)
        return self.tensor((offsets - library.asarray(mean.copy())) / library.asarray(std.copy()))

    def physical(self, actions: Tensor, observation: Observation) -> Array:
        """Turn the network's (n, steps, d) actions into physical ones."""
        mean, std = self._action_scale_tensors(actions.shape[1])
        offsets: Any = actions * std + mean
        if not torch.compiler.is_exporting():
            offsets = offsets.cpu().numpy().astype(np.float64)
        return offsets + action_origin(self.config, observation)

    def at_speed(self, chunk: Tensor, log_speed: Tensor | None, steps: int) -> Tensor:
        """Return the `steps` normalised actions to execute. With a playback speed they are read from all K."""
        if log_speed is None:
            return chunk
        mean, std = self._action_scale_tensors(chunk.shape[1])
        played = play_back(chunk * std + mean, log_speed.exp(), steps, self.config.increments)
        return (played - mean[:steps]) / std[:steps]

    @property
    def noise_shape(self) -> tuple[int, int, int]:
        """Of the noise for one observation, if the policy samples: (candidates, K, d)."""
        return self.sampling.candidates, self.config.network.chunk_size, self.config.action_size

    def sampled(self, inputs: Inputs, steps: int, noise: Tensor) -> Tensor:
        """Return the `steps` normalised actions that a policy which samples makes of its noise."""
        if not self.config.corrected:
            return self.model.predict(inputs, steps, noise)
        chunk, log_speed, _ = self.model.with_summary(inputs, noise)
        return self.at_speed(chunk, log_speed, steps)

    def _noise(self, turns: Array) -> Tensor:
        """It follows from the seed and the turn alone, so an episode is the same in any batch, and on any server."""
        shape = self.noise_shape
        drawn = {
            turn: np.random.default_rng([self.sampling.seed, turn]).normal(size=shape) for turn in set(turns)
        }
        return self.tensor(np.stack([drawn[turn] for turn in turns]))

    @torch.no_grad()
    def predict(self, observation: Observation, steps: int, turns: Array | None = None) -> Array:
        """Return (n, steps, d) actions in physical units. `turns` counts each episode's earlier calls."""
        inputs = self.inputs(observation)
        count = len(next(iter(inputs.values())))
        if self.info.samples:
            noise = self._noise(np.zeros(count, np.int64) if turns is None else turns)
            return self.physical(self.sampled(inputs, steps, noise), observation)
        if self._accelerated and count == 1 and steps == self.config.predicted_steps:
            chunk, log_speed = self._accelerated(inputs)
        else:
            chunk, log_speed = self.model.with_speed(inputs, steps)
        return self.physical(self.at_speed(chunk, log_speed, steps), observation)

    def trainable_copy(self, executed_steps: int | None = None, paced: bool = False) -> "Policy":
        """Return an independent copy for post-training, without a CVAE encoder, dropout or ensembling.

        It executes `executed_steps` of each chunk, by default as many as this one. With `paced`, it gains a head
        for the playback speed if it has none.
        """
        changes = {
            "network": self.config.network.model_copy(update={"use_vae": False, "dropout": 0.0}),
            "executed_steps": executed_steps or self.config.executed_steps,
            "ensemble_decay": None,
            "paced": paced or self.config.paced,
        }
        copy = Policy(self.config.model_copy(update=changes), self.scales, self.device)
        weights = self.model.state_dict()
        copy.model.load_state_dict(
            {name: weights.get(name, new) for name, new in copy.model.state_dict().items()}
        )
        return copy

    def with_correction(self, executed_steps: int | None = None) -> "Policy":
        """Return a trainable copy that is frozen under a correction of 0. One that has a correction keeps it."""
        copy = self.trainable_copy(executed_steps)
        if copy.config.corrected:
            return copy
        config = copy.config.model_copy(update={"corrected": True, "paced": True})
        corrected = Policy(config, self.scales, self.device)
        corrected.model.start_from(copy.model)
        return corrected
