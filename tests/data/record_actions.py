"""Records the actions that the installed release computes, for later releases to match.

Run it with that release's Python: `python -I tests/data/record_actions.py`. Full-size weights are too large to
keep, so the file holds each checkpoint's settings and tensor shapes, and `write_checkpoint` draws their values.
"""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from pacact_engine import __version__
from pacact_engine.inference import load_policy

DATA = Path(__file__).parent


def write_checkpoint(folder, config, shapes, seed=0):
    """Weights of a size that keeps activations near 1, and actions that vary by about 1."""
    rng = np.random.default_rng(seed)
    tensors = {}
    for name, shape in shapes.items():
        values = 2 * rng.random(shape, np.float32) - 1
        if len(shape) > 1:
            tensors[name] = values * math.sqrt(3 / math.prod(shape[1:]))
        elif name.endswith(("weight", "running_var", "std")):
            tensors[name] = 1 + values / 4
        else:
            tensors[name] = values / 4
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def chunks(policy):
    """The policy's answers to three random observations in turn."""
    rng = np.random.default_rng(0)
    answers = []
    for _ in range(3):
        observation = {
            key: rng.integers(256, size=shape, dtype=np.uint8) if len(shape) == 3 else rng.normal(size=shape)
            for key, shape in sorted(policy.config.inputs.items())
        }
        answers.append(policy.predict_chunk(observation).tolist())
    return answers


def drawn_checkpoints(stored):
    """Yield names, settings and shapes for the networks that the stored home lacks."""
    from pacact_engine.policies.config import PolicyConfig
    from pacact_engine.policies.policy import Policy

    base = json.loads((stored / "config.json").read_text()) | {"paced": False, "executed_steps": 4}
    inputs = {key: [64, 48, 3] if len(shape) == 3 else shape for key, shape in base["inputs"].items()}
    size = base["network"]["chunk_size"]
    steps = {"chunk_size": size, "replan_steps": 4}
    kinds = {
        "resnet18": (
            {"vision_backbone": "resnet18", "pre_norm": False, "n_decoder_layers": 2},
            {"paced": True},
        ),
        "resnet50": ({"vision_backbone": "resnet50", "replace_final_stride_with_dilation": True}, {}),
        "diffusion": ({}, {"type": "pacact-diffusion", "diffusion": {"channels": [8, 16], **steps}}),
        "fact": ({}, {"type": "pacact-fact", "fact": steps}),
    }
    for name, (network, changes) in kinds.items():
        config = PolicyConfig.model_validate(
            base | changes | {"inputs": inputs, "network": base["network"] | network}
        )
        weights = Policy(config, {}, "cpu").model.state_dict()
        shapes = {f"model.{key}": list(tensor.shape) for key, tensor in weights.items()}
        sizes = dict.fromkeys(config.cameras, 3) | {"observation.state": config.state_size, "action": 3}
        shapes |= {f"{key}.{part}": [size] for key, size in sizes.items() for part in ("mean", "std")}
        yield name, config.model_dump(mode="json"), shapes


if __name__ == "__main__":
    folders = sorted(DATA.glob(f"homes/{__version__}/home/jobs/*/*/policy"))
    record = {
        "stored": {str(folder.relative_to(DATA)): chunks(load_policy(folder)) for folder in folders},
        "drawn": {},
    }
    for name, config, shapes in drawn_checkpoints(folders[0]):
        with tempfile.TemporaryDirectory() as scratch:
            actions = chunks(load_policy(write_checkpoint(Path(scratch), config, shapes)))
        record["drawn"][name] = {"config": config, "shapes": shapes, "actions": actions}
    (DATA / f"actions_{__version__}.json").write_text(json.dumps(record) + "\n")
