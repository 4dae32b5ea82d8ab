"""Checkpoints as LeRobot lays them out, for tests that do not run LeRobot."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file

from pacact_engine.core.files import read_json, write_json
from tests import lerobot_files as files

PREPROCESSOR = "policy_preprocessor.json"
TOY_INPUTS = {"observation.state": [2], "observation.environment_state": [2]}


def _kind(key, shape):
    if len(shape) == 3:
        return "VISUAL"
    return "ENV" if "environment" in key else "STATE"


def edit_step(root, index, **changes):
    processor = read_json(root / PREPROCESSOR)
    processor["steps"][index] |= changes
    write_json(root / PREPROCESSOR, processor)


def foreign(root, inputs=TOY_INPUTS, action_size=2, trained_on=None, rename_map=None, **config):
    """A Diffusion Policy's files, around weights that are not one's. `trained_on` are its dataset's features."""
    files.copy("act_checkpoint", root)
    described = {
        "type": "diffusion",
        "input_features": {key: {"type": _kind(key, shape), "shape": shape} for key, shape in inputs.items()},
        "output_features": {"action": {"type": "ACTION", "shape": [action_size]}},
        "pretrained_path": "/where/training/started",
    }
    (root / "config.json").write_text(json.dumps(described | config))
    statistics = {
        f"{key}.mean": np.zeros(shape[0], np.float32) for key, shape in (trained_on or inputs).items()
    }
    for path in root.glob("*normalizer_processor.safetensors"):
        save_file(statistics, path)
    edit_step(root, 0, config={"rename_map": rename_map or {}})
    return root


def make_early(root):
    """Move the statistics from the processor files into the weights, where LeRobot kept them until version 0.3."""
    config, tensors = read_json(root / "config.json"), load_file(root / "model.safetensors")
    statistics = load_file(next(root.glob("policy_preprocessor_*_normalizer_processor.safetensors")))
    modules = {
        "input_features": ["normalize_inputs"],
        "output_features": ["normalize_targets", "unnormalize_outputs"],
    }
    names = {"MEAN_STD": ("mean", "std"), "MIN_MAX": ("min", "max"), "IDENTITY": ()}
    for side, own in modules.items():
        for key, feature in config[side].items():
            for name in names[config["normalization_mapping"].get(feature["type"], "IDENTITY")]:
                for module in own:
                    tensors[f"{module}.buffer_{key.replace('.', '_')}.{name}"] = statistics[f"{key}.{name}"]
    save_file(tensors, root / "model.safetensors")
    for path in root.glob("policy_p*processor*"):
        path.unlink()
    return root
