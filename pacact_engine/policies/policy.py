"""A network with all that stands between it and physical units."""

import numpy as np
import torch
from torch import Tensor

from pacact_engine.features import ACTION, IMAGE_PREFIX, STATE, Array, Observation
from pacact_engine.policies.act import ACT, Inputs
from pacact_engine.policies.config import STATE_PARTS, PolicyConfig
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.pace import play_back


def choose_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # TF32 convolutions round enough to move a PPO ratio, and to make GPU and CPU results differ.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def state_input(config: PolicyConfig, joints: Array) -> Array:
    return np.hstack([joints, config.arm.tip(joints)]) if config.arm and config.sees_tip else joints


def action_origin(config: PolicyConfig, observation: Observation) -> Array:
    """What the network's actions are measured from, to broadcast over (n, steps, d)."""
    return (
        config.arm.tip(observation[STATE])[:, None]
        if config.arm and config.relative_actions
        else np.zeros(())
    )


class Policy:
    def __init__(self, config: PolicyConfig, scales: dict[str, Scale], device: torch.device) -> None:
        self.config, self.scales, self.device = config, scales, device
        self.model = ACT(config).to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def inputs(self, observation: Observation) -> Inputs:
        """Normalise the declared inputs of a batch. Any other key is ignored."""
        inputs = {}
        for key in self.config.inputs:
            values, (mean, std) = observation[key], self.scales[key]
            if key.startswith(IMAGE_PREFIX):
                # Whole rows at a time: broadcasting over a last axis of 3 is several times slower.
                gain, shift = (
                    self.tensor(np.tile(one, values.shape[2])) for one in (1 / (255 * std), mean / std)
                )
                rows = torch.as_tensor(values, device=self.device).flatten(2).float().mul_(gain).sub_(shift)
                inputs[key] = rows.view(values.shape).permute(0, 3, 1, 2)
            else:
                values = state_input(self.config, values) if key == STATE else values
                inputs[key] = self.tensor((values - mean) / std)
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
        mean, std = self.action_scale(actions.shape[1])
        return actions.cpu().numpy() * std + mean + action_origin(self.config, observation)

    def paced(self, chunk: Tensor, log_pace: Tensor | None, steps: int) -> Tensor:
        """The `steps` normalised actions to execute. With a pace they are read from all K of `chunk`."""
        if log_pace is None:
            return chunk
        mean, std = (self.tensor(one.copy()) for one in self.action_scale(chunk.shape[1]))
        played = play_back(chunk * std + mean, log_pace.exp(), steps, self.config.increments)
        return (played - mean[:steps]) / std[:steps]

    @torch.no_grad()
    def predict(self, observation: Observation, steps: int) -> Array:
        """(n, steps, d) actions in physical units, from a zero latent."""
        chunk, log_pace = self.model.with_pace(self.inputs(observation), None, steps)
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
