"""Runs in LeRobot's own environment: `lerobot_side.py FUNCTION JSON`, where the JSON gives the arguments."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.types import FeatureType, NormalizationMode, PolicyFeature
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

CAMERAS = ("observation.images.wrist", "observation.images.front")


def write_policy(folder, size=(48, 64), mode="MEAN_STD", **options):
    """An ACT with random weights, batch norms and statistics."""
    torch.manual_seed(0)
    inputs = {camera: PolicyFeature(FeatureType.VISUAL, (3, *size)) for camera in CAMERAS}
    config = ACTConfig(
        input_features={"observation.state": PolicyFeature(FeatureType.STATE, (6,)), **inputs},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (3,))},
        normalization_mapping=dict.fromkeys(("VISUAL", "STATE", "ACTION"), NormalizationMode(mode)),
        pretrained_backbone_weights=None,
        device="cpu",
        **options,
    )
    policy, stats = ACTPolicy(config), {}
    for values in policy.model.backbone.buffers():
        values += 0.2 * torch.rand_like(values) - 0.15
    for key, shape in {
        "observation.state": (6,),
        "action": (3,),
        **dict.fromkeys(CAMERAS, (3, 1, 1)),
    }.items():
        low = dict.fromkeys(("mean", "min", "q01", "q10"), 0)
        stats[key] = {
            name: base + torch.rand(shape) / 2
            for name, base in (low | dict.fromkeys(("std", "max", "q99", "q90"), 0.7)).items()
        }
    for part in (policy, *make_pre_post_processors(config, dataset_stats=stats)):
        part.save_pretrained(folder)


def load(folder):
    policy = ACTPolicy.from_pretrained(folder, strict=True).eval()
    return policy, *make_pre_post_processors(policy.config, pretrained_path=folder)


def as_lerobot(values):
    return torch.from_numpy(values).permute(2, 0, 1) / 255 if values.ndim == 3 else torch.from_numpy(values)


def act(folder, observations, out):
    """One action for each observation, as on a robot."""
    (policy, before, after), seen = load(folder), dict(np.load(observations))
    steps = [
        {key: as_lerobot(one[step]) for key, one in seen.items()}
        for step in range(len(seen["observation.state"]))
    ]
    np.save(out, np.concatenate([after(policy.select_action(before(one))).numpy() for one in steps]))


def write_dataset(folder, videos, episodes=2, length=20, size=(48, 64)):
    features = {
        key: {"dtype": "float32", "shape": (4,), "names": None} for key in ("observation.state", "action")
    }
    camera = {
        "dtype": "video" if videos else "image",
        "shape": (*size, 3),
        "names": ["height", "width", "channels"],
    }
    dataset = LeRobotDataset.create(
        "local/set", 30, features | dict.fromkeys(CAMERAS, camera), folder, use_videos=videos
    )
    rng, (rows, columns) = np.random.default_rng(0), np.indices(size)
    for episode in range(episodes):
        for step in range(length):
            image = np.dstack([3 * rows + step, 2 * columns - 5 * step, 0 * rows + 40 * episode]).astype(
                np.uint8
            )
            frame = {key: rng.normal(size=4).astype(np.float32) for key in features}
            dataset.add_frame(
                frame | {CAMERAS[0]: image, CAMERAS[1]: image[::-1].copy(), "task": f"Tâche {episode}"}
            )
        dataset.save_episode()
    dataset.finalize()


def read_dataset(folder, rows, out):
    dataset = LeRobotDataset("local/set", Path(folder), video_backend="pyav")
    items = [dataset[row] for row in rows]
    found = {key: np.stack([item[key] for item in items]) for key in ("action", "observation.state", "task")}
    images = {key: torch.stack([item[key] for item in items]) for key in dataset.meta.camera_keys}
    np.savez(
        out, **found, **{key: (255 * one).round().byte().permute(0, 2, 3, 1) for key, one in images.items()}
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
