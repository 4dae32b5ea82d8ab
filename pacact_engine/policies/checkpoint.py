"""Checkpoint folders, ours and LeRobot's: `config.json` and `model.safetensors`. Nothing is unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from pacact_engine.errors import PacactError
from pacact_engine.features import ACTION, ENVIRONMENT_STATE, IMAGE_PREFIX, STATE
from pacact_engine.files import atomic, read_json, write_json
from pacact_engine.policies.config import Network, PolicyConfig
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.policy import Policy

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_MODEL = "model."
_LEROBOT_EPSILON = 1e-8


def save_policy(policy: Policy, folder: Path) -> None:
    tensors = {_MODEL + name: value.cpu().contiguous() for name, value in policy.model.state_dict().items()}
    for key, scale in policy.scales.items():
        tensors |= {f"{key}.{name}": torch.tensor(value) for name, value in scale._asdict().items()}
    write_json(folder / CONFIG, policy.config.model_dump(mode="json"))
    with atomic(folder / WEIGHTS) as scratch:
        save_file(tensors, scratch)


def _scale(tensors: dict[str, torch.Tensor], key: str, epsilon: float = 0.0) -> Scale:
    mean, std = (tensors[f"{key}.{name}"].float().flatten().numpy() for name in Scale._fields)
    return Scale(mean, std + epsilon)


def _from_lerobot(folder: Path, raw: dict[str, Any]) -> tuple[PolicyConfig, dict[str, Scale]]:
    if raw.get("replace_final_stride_with_dilation"):
        raise ValueError("replace_final_stride_with_dilation is not supported")
    steps = read_json(folder / "policy_preprocessor.json")["steps"]
    normaliser = {step["registry_name"]: step for step in steps}["normalizer_processor"]
    statistics = load_file(folder / normaliser["state_file"])
    scales, shapes = {}, {}
    for key, feature in (raw["input_features"] | raw["output_features"]).items():
        if key not in (STATE, ENVIRONMENT_STATE, ACTION) and not key.startswith(IMAGE_PREFIX):
            continue  # LeRobot lists every observation of the dataset, but its ACT reads only these.
        size, *rest = feature["shape"]
        shapes[key] = (*rest, size) if key.startswith(IMAGE_PREFIX) else (size,)
        mode = normaliser["config"]["norm_map"].get(feature["type"], "IDENTITY")
        if mode not in ("MEAN_STD", "IDENTITY"):
            raise ValueError(f"{key} is normalised by {mode}; only MEAN_STD and IDENTITY are supported")
        identity = Scale(np.zeros(size, np.float32), np.ones(size, np.float32))
        scales[key] = _scale(statistics, key, _LEROBOT_EPSILON) if mode == "MEAN_STD" else identity
    config = PolicyConfig(
        network=Network(**{name: raw[name] for name in Network.model_fields}),
        action_size=shapes.pop(ACTION)[0],
        inputs=shapes,
        executed_steps=raw["n_action_steps"],
        ensemble_decay=raw["temporal_ensemble_coeff"],
    )
    return config, scales


def read_policy(folder: Path, device: torch.device) -> Policy:
    try:
        raw = read_json(folder / CONFIG)
        tensors = load_file(folder / WEIGHTS)
        if raw["type"] == "act":
            config, scales = _from_lerobot(folder, raw)
        else:
            config = PolicyConfig.model_validate(raw)
            scales = {key: _scale(tensors, key) for key in (*config.inputs, ACTION)}
        policy = Policy(config, scales, device)
        policy.model.load_state_dict(
            {k.removeprefix(_MODEL): v for k, v in tensors.items() if k.startswith(_MODEL)}
        )
    except KeyError as error:
        raise PacactError(f"The checkpoint {folder} has no {error}") from None
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise PacactError(f"The checkpoint {folder} cannot be loaded: {error}") from None
    return policy
