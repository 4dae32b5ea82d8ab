"""LeRobot's ACT configuration, to ours and back. Loads no torch."""

from pathlib import Path
from typing import Any

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.features import ACTION, ENVIRONMENT_STATE, FORCE, STATE, TIP_HISTORY, is_depth
from pacact_engine.core.files import read_json, reading
from pacact_engine.policies.config import Network, PolicyConfig
from pacact_engine.spec.catalog import POLICIES
from pacact_engine.spec.checking import validated

CONFIG, WEIGHTS = "config.json", "model.safetensors"
MODES = dict.fromkeys(("VISUAL", "STATE", "ENV", "ACTION"), "MEAN_STD")
_TYPES = {STATE: "STATE", ENVIRONMENT_STATE: "ENV"}
_SHARED_FIELDS = set(Network.model_fields) - {"camera_tokens"}
"""Those of our network's fields that LeRobot's ACT has too."""


def _from_lerobot(raw: dict[str, Any]) -> dict[str, Any]:
    inputs = {}
    # LeRobot lists every observation of the dataset, but its ACT reads only these.
    for key, feature in raw["input_features"].items():
        if key in _TYPES or feature["type"] == "VISUAL":
            size, *rest = feature["shape"]
            inputs[key] = (*rest, size)
    return {
        "network": {name: raw[name] for name in sorted(_SHARED_FIELDS)},
        "action_size": raw["output_features"][ACTION]["shape"][0],
        "inputs": inputs,
        "executed_steps": raw["n_action_steps"],
        "ensemble_decay": raw["temporal_ensemble_coeff"],
    }


def is_native(policy_type: object) -> bool:
    """Return whether our own networks run a checkpoint of this `type`: one of ours, or LeRobot's ACT."""
    return policy_type == "act" or str(policy_type).startswith("pacact-")


def read_config(folder: Path) -> tuple[PolicyConfig, bool]:
    """Return what a checkpoint declares, and whether it is LeRobot's."""
    with reading(folder / CONFIG) as path:
        raw = read_json(path)
        if not is_native(raw["type"]):
            raise PacactError(
                f"{path} is of a {raw['type']} policy, which only LeRobot's own code runs. "
                "It can be imported and tested, but not trained, served or exported"
            )
        is_lerobot = raw["type"] == "act"
        try:
            config = validated(PolicyConfig, _from_lerobot(raw) if is_lerobot else raw)
            validated(POLICIES[config.policy].settings, config.settings)
            return config, is_lerobot
        except SpecError as error:
            raise PacactError(f"{path}: {str(error.problems[0]).removeprefix('network.')}") from None


def obstacles(config: PolicyConfig) -> list[str]:
    """What LeRobot's ACT cannot express."""
    if config.type != "pacact-act":
        return ["it is not an ACT"]
    found = {
        "its backbone is not a ResNet (set act.backbone: resnet18)": config.cameras
        and config.network.vision_backbone == "small",
        "it makes one token of each camera (set act.camera_tokens: grid)": config.cameras
        and config.network.camera_tokens != "grid",
        "its actions are relative to the tip (set act.actions: absolute)": config.relative_actions,
        "it observes the tip's position, as all policies of this task do": config.increments,
        "it changes the pace of its chunks": config.paced,
        "it observes past steps": config.observation_steps > 1,
        "it observes depth": any(is_depth(config.inputs[camera]) for camera in config.cameras),
        "it observes force": FORCE in config.inputs,
        "it observes the tip's history": TIP_HISTORY in config.inputs,
        "it shrinks its images (raise scene.image_size_px to the cameras' height)": config.shrink,
        "it ensembles without replanning at every step": config.ensemble_decay is not None
        and config.executed_steps > 1,
        "it observes neither a camera nor an environment state": not (
            config.cameras or config.environment_size
        ),
    }
    return [reason for reason, holds in found.items() if holds]


def check_exportable(config: PolicyConfig, kind: str) -> None:
    """`kind` is `lerobot` or `onnx`."""
    if kind == "onnx" and not POLICIES[config.policy].traceable:
        raise PacactError(
            "Unlike ACT and Diffusion Policy, this kind of policy does not export to ONNX. Use `pacact policy serve`."
        )
    if kind == "lerobot" and (found := obstacles(config)):
        instead = " Export it as ONNX instead." if POLICIES[config.policy].traceable else ""
        raise PacactError(f"LeRobot cannot express this policy: {'; '.join(found)}.{instead}")


def to_lerobot(config: PolicyConfig) -> dict[str, Any]:
    inputs = {
        key: {"type": _TYPES.get(key, "VISUAL"), "shape": [shape[-1], *shape[:-1]]}
        for key, shape in config.inputs.items()
    }
    return {
        "type": "act",
        "input_features": inputs,
        "output_features": {ACTION: {"type": "ACTION", "shape": [config.action_size]}},
        "device": "cpu",
        "push_to_hub": False,
        "n_action_steps": config.executed_steps,
        "temporal_ensemble_coeff": config.ensemble_decay,
        "normalization_mapping": MODES,
        "pretrained_backbone_weights": None,
        **config.network.model_dump(include=_SHARED_FIELDS),
        **({} if config.cameras else {"vision_backbone": "resnet18"}),
    }
