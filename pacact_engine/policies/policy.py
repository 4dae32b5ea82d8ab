"""A network with all that stands between it and physical units."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pacact_engine.core.features import ACTION, STATE, Array, Observation
from pacact_engine.policies.acceleration import Accelerated, accelerate
from pacact_engine.policies.act.network import ACT, Inputs
from pacact_engine.policies.config import STATE_PARTS, PolicyConfig
from pacact_engine.policies.devices import choose_device as choose_device
from pacact_engine.policies.diffusion.network import DiffusionPolicy
from pacact_engine.policies.fact.network import FACT
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.pace import play_back
from pacact_engine.spec.settings import Sampling

_NETWORKS: dict[str, Any] = {"pacact-act": ACT, "pacact-diffusion": DiffusionPolicy, "pacact-fact": FACT}


def _library(values: Any) -> Any:
    """Observations are NumPy arrays, except while a policy is traced for export."""
    return torch if isinstance(values, Tensor) else np


def state_input(config: PolicyConfig, joints: Array) -> Array:
    xp = _library(joints)
    return xp.hstack([joints, config.arm.tip(joints, xp)]) if config.arm and config.sees_tip else joints


def action_origin(config: PolicyConfig, observation: Observation) -> Array | float:
    """What the network's actions are measured from, to broadcast over (n, steps, d)."""
    if not (config.arm and config.relative_actions):
        return 0.0
    return config.arm.tip(observation[STATE], _library(observation[STATE]))[:, None]


class Policy:
    def __init__(self, config: PolicyConfig, scales: dict[str, Scale], device: torch.device) -> None:
        self.config, self.scales, self.device = config, scales, device
        self.model: Any = _NETWORKS[config.type](config)
        self.model.to(device, memory_format=torch.channels_last).eval()
        self.sampling = Sampling()
        self._accelerated: Accelerated | None = None

    def freeze(self) -> "Policy":
        """Promise that the weights will never change, so that a single observation can take a faster path."""
        self.model.requires_grad_(False)
        if isinstance(self.model, ACT):
            blank = {key: np.zeros((1, *shape), np.float32) for key, shape in self.config.inputs.items()}
            self._accelerated = accelerate(self.model, self.inputs(blank), self.config.predicted_steps)
        return self

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def image(self, camera: str, values: Array | Tensor) -> Tensor:
        """(n, height, width, 3) bytes to normalised (n, 3, height, width) values."""
        mean, std = self.scales[camera]
        # Whole rows at a time: broadcasting over a last axis of 3 is several times slower.
        gain, shift = (self.tensor(np.tile(one, values.shape[2])) for one in (1 / (255 * std), mean / std))
        rows = torch.as_tensor(values, device=self.device).flatten(2).float().mul_(gain).sub_(shift)
        image = rows.view(values.shape).permute(0, 3, 1, 2)
        return (
            functional.avg_pool2d(image, self.config.shrink[camera])
            if camera in self.config.shrink
            else image
        )

    def inputs(self, observation: Observation) -> Inputs:
        """Normalise the declared inputs of a batch. Any other key is ignored."""
        inputs = {}
        for key in self.config.inputs:
            values, (mean, std) = observation[key], self.scales[key]
            if values.ndim == 4:
                inputs[key] = self.image(key, values)
            else:
                values, xp = state_input(self.config, values) if key == STATE else values, _library(values)
                inputs[key] = self.tensor((values - xp.asarray(mean)) / xp.asarray(std))
        if parts := [inputs.pop(key) for key in STATE_PARTS if key in inputs]:
            inputs[STATE] = torch.cat(parts, dim=1)
        return inputs

    def action_scale(self, steps: int) -> Scale:
        """Of the first `steps` actions, (steps, d)."""
        shape = self.config.network.chunk_size, self.config.action_size
        return Scale(
            *(np.broadcast_to(one.reshape(-1, shape[1]), shape)[:steps] for one in self.scales[ACTION])
        )

    def normalised(self, actions: Array, observation: Observation) -> Tensor:
        mean, std = self.action_scale(actions.shape[1])
        return self.tensor((actions - action_origin(self.config, observation) - mean) / std)

    def physical(self, actions: Tensor, observation: Observation) -> Array:
        mean, std = (self.tensor(one.copy()) for one in self.action_scale(actions.shape[1]))
        offsets: Any = actions * std + mean
        if not torch.compiler.is_exporting():
            offsets = offsets.cpu().numpy().astype(np.float64)
        return offsets + action_origin(self.config, observation)

    def paced(self, chunk: Tensor, log_pace: Tensor | None, steps: int) -> Tensor:
        """The `steps` normalised actions to execute. With a pace they are read from all K of `chunk`."""
        if log_pace is None:
            return chunk
        mean, std = (self.tensor(one.copy()) for one in self.action_scale(chunk.shape[1]))
        played = play_back(chunk * std + mean, log_pace.exp(), steps, self.config.increments)
        return (played - mean[:steps]) / std[:steps]

    def _noise(self, turns: Array) -> Tensor:
        """It follows from the seed and the turn alone, so an episode is the same in any batch, and on any server."""
        shape = self.sampling.candidates, self.config.network.chunk_size, self.config.action_size
        drawn = {
            turn: np.random.default_rng([self.sampling.seed, turn]).normal(size=shape) for turn in set(turns)
        }
        return self.tensor(np.stack([drawn[turn] for turn in turns]))

    @torch.no_grad()
    def predict(self, observation: Observation, steps: int, turns: Array | None = None) -> Array:
        """(n, steps, d) actions in physical units. `turns` counts each episode's earlier calls."""
        inputs = self.inputs(observation)
        if not isinstance(self.model, ACT):
            turns = np.zeros(len(next(iter(inputs.values()))), np.int64) if turns is None else turns
            return self.physical(self.model.sample(inputs, self._noise(turns))[:, :steps], observation)
        is_single = len(next(iter(inputs.values()))) == 1
        if self._accelerated and is_single and steps == self.config.predicted_steps:
            chunk, log_pace = self._accelerated(inputs)
        else:
            chunk, log_pace = self.model.with_pace(inputs, None, steps)
        return self.physical(self.paced(chunk, log_pace, steps), observation)

    def without_cvae(self, executed_steps: int, paced: bool = False) -> "Policy":
        """An independent copy that executes `executed_steps` of each chunk, with no ensembling.

        With `paced`, it gains a pace head if it has none.
        """
        network = self.config.network.model_copy(update={"use_vae": False, "dropout": 0.0})
        changes = {"network": network, "executed_steps": executed_steps, "ensemble_decay": None}
        changes["paced"] = paced or self.config.paced
        copy = Policy(self.config.model_copy(update=changes), self.scales, self.device)
        weights = self.model.state_dict()
        copy.model.load_state_dict(
            {name: weights.get(name, new) for name, new in copy.model.state_dict().items()}
        )
        return copy
