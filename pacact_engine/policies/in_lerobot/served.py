"""A LeRobot checkpoint, loaded and called as `lerobot-eval` does it. This runs in LeRobot's own environment."""

import os
import resource
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.utils import prepare_canonical_observation
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor import bind_relative_anchor
from lerobot.processor.converters import policy_output_to_transition, transition_to_policy_action
from lerobot.utils.random_utils import set_seed
from safetensors import safe_open

from pacact_engine.core.features import Array, Observation
from pacact_engine.policies.in_lerobot.early import NORMALISERS, is_early, statistic_tensors

_WEIGHTS = "model.safetensors"


def _check_loaded(policy: Any, weights: Any) -> None:
    """Some of LeRobot's loaders, such as pi0.5's, only print an error, and leave the weights as they were drawn."""
    loaded = policy.state_dict()
    names = sorted(loaded.keys() & set(weights.keys()))
    if not names:
        raise ValueError(f"none of the tensors in {_WEIGHTS} is one of this policy's")
    for name in names:
        if not torch.equal(weights.get_tensor(name).to(loaded[name]), loaded[name]):
            raise ValueError(f"LeRobot did not load {name} from {_WEIGHTS}")


def _load(folder: Path, config: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return the policy, its preprocessor and its postprocessor."""
    policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
    _check_loaded(policy, weights)
    # The observations come under the policy's own names already.
    overrides = {
        "device_processor": {"device": config.device},
        "rename_observations_processor": {"rename_map": {}},
    }
    return policy, *make_pre_post_processors(config, folder, preprocessor_overrides=overrides)


def _load_early(config: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Do in memory what LeRobot's migration script does on disk."""
    names = weights.keys()
    policy = get_policy_class(config.type)(config)
    policy.load_state_dict(
        {name: weights.get_tensor(name) for name in names if not name.startswith(NORMALISERS)}
    )
    statistics = {}
    for feature in (*config.input_features, *config.output_features):
        tensors = statistic_tensors(names, feature)
        statistics[feature] = {statistic: weights.get_tensor(name) for statistic, name in tensors.items()}
    return policy.to(config.device).eval(), *make_pre_post_processors(config, dataset_stats=statistics)


class ServedPolicy:
    """Plays one batch of episodes at a time. LeRobot's policies keep one queue for a whole batch."""

    def __init__(self, folder: str, instruction: str) -> None:
        # A relative path in the checkpoint must mean one of its own files.
        os.chdir(folder)
        self._config = PreTrainedConfig.from_pretrained(folder, trust_remote_code=False)
        self._config.device = "cuda" if torch.cuda.is_available() else "cpu"
        # The checkpoint replaces ImageNet's weights, so they need not be downloaded.
        if hasattr(self._config, "pretrained_backbone_weights"):
            self._config.pretrained_backbone_weights = None
        with safe_open(_WEIGHTS, "pt") as weights:
            if is_early(Path(folder), weights.keys()):
                self._policy, self._before, self._after = _load_early(self._config, weights)
            else:
                self._policy, self._before, self._after = _load(Path(folder), self._config, weights)
        bind_relative_anchor(self._policy, self._before)
        self._instruction = instruction
        self._episodes = 0
        self._latest: Observation = {}

    def reset(self, episodes: int, seed: int) -> None:
        """Start a batch of this many episodes."""
        set_seed(seed)
        for part in (self._policy, self._before, self._after):
            part.reset()
        self._episodes = episodes
        self._latest = {}

    def act(self, ids: Array, observation: Observation) -> Array:
        """Return the next (len(ids), d) actions. The batch's other episodes have ended, and keep their last view."""
        for key, values in observation.items():
            if key not in self._latest:
                self._latest[key] = np.zeros((self._episodes, *values.shape[1:]), values.dtype)
            self._latest[key][ids] = values
        # The policy queues the tensors, which must not change under it.
        batch = prepare_canonical_observation({key: values.copy() for key, values in self._latest.items()})
        batch["task"] = [self._instruction] * self._episodes
        with torch.no_grad(), torch.autocast(self._config.device, enabled=self._config.use_amp):
            output = self._policy.select_action(self._before(batch))
            actions = self._after(transition_to_policy_action(policy_output_to_transition(output)))
        return actions.float().cpu().numpy()[ids]

    def footprint(self) -> dict[str, str | float | None]:
        """Return the device and the memory, under the names of a result row."""
        process_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if sys.platform != "darwin":
            process_bytes *= 1024
        is_on_gpu = self._config.device == "cuda"
        return {
            "latency_device": self._config.device,
            "memory_weights_mb": sum(tensor.nbytes for tensor in self._policy.state_dict().values()) / 1e6,
            "memory_process_mb": process_bytes / 1e6,
            "memory_gpu_mb": torch.cuda.max_memory_allocated() / 1e6 if is_on_gpu else None,
        }
