"""Checkpoint folders, ours and LeRobot's: `config.json` and `model.safetensors`. Nothing is unpickled."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION
from pacact_engine.core.files import atomic, reading, write_json
from pacact_engine.policies.assumed_limits import with_limits
from pacact_engine.policies.devices import choose_device
from pacact_engine.policies.lerobot_config import CONFIG, WEIGHTS, read_config, to_lerobot
from pacact_engine.policies.lerobot_scales import read_scales, write_scales
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.policy import Policy

_MODEL = "model."


def save_policy(policy: Policy, folder: Path, for_lerobot: bool = False) -> None:
    tensors = {_MODEL + name: value.cpu().contiguous() for name, value in policy.model.state_dict().items()}
    write_json(
        folder / CONFIG, to_lerobot(policy.config) if for_lerobot else policy.config.model_dump(mode="json")
    )
    if for_lerobot:
        write_scales(folder, policy.config, policy.scales)
    else:
        for key, scale in policy.scales.items():
            tensors |= {f"{key}.{name}": torch.tensor(value) for name, value in scale._asdict().items()}
    with atomic(folder / WEIGHTS) as scratch:
        save_file(tensors, scratch)


def _load(model: torch.nn.Module, weights: dict[str, torch.Tensor]) -> None:
    wanted = model.state_dict()
    for name, empty in wanted.items():
        if name not in weights:
            raise KeyError(_MODEL + name)
        if weights[name].shape != empty.shape:
            raise ValueError(
                f"{name} is {list(weights[name].shape)}, and {CONFIG} makes it {list(empty.shape)}"
            )
        if not weights[name].isfinite().all():
            raise ValueError(f"{name} holds NaN or infinity")
    if spare := [name for name in weights if name not in wanted]:
        raise ValueError(f"{CONFIG} has no place for {spare[0]}")
    model.load_state_dict(weights)


def read_policy(folder: Path, device: torch.device, run_settings: dict[str, Any] | None = None) -> Policy:
    """Load a checkpoint. `run_settings` replace those that it was stored with."""
    config, is_lerobot = read_config(folder)
    config = config.with_run_settings(run_settings or {})
    with reading(folder / WEIGHTS) as path:
        try:
            tensors = load_file(path)
        except SafetensorError as error:
            raise PacactError(
                f"{path} is cut off, or is not safetensors but perhaps a pickle: {error}"
            ) from None
        if is_lerobot:
            scales = read_scales(folder, config)
        else:
            scales = {
                key: Scale(*(tensors[f"{key}.{name}"].numpy() for name in Scale._fields))
                for key in (*config.inputs, ACTION)
            }
        policy = Policy(with_limits(folder, config, is_lerobot), scales, device)
        _load(policy.model, {k.removeprefix(_MODEL): v for k, v in tensors.items() if k.startswith(_MODEL)})
    return policy


def read_input_policy(folder: Path, run_settings: dict[str, Any] | None = None) -> Policy:
    """Load a checkpoint onto the device that jobs run on."""
    return read_policy(folder, choose_device(), run_settings)
