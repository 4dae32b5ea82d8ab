"""A checkpoint in another format."""

from pathlib import Path

import torch

from pacact_engine.interop.exporting.onnx_file import write_onnx
from pacact_engine.policies.checkpoint import read_policy, save_policy
from pacact_engine.policies.lerobot_config import check_exportable

ONNX = "policy.onnx"


def export(checkpoint: Path, kind: str, folder: Path) -> None:
    policy = read_policy(checkpoint, torch.device("cpu"))
    check_exportable(policy.config, kind)
    if kind == "onnx":
        write_onnx(policy, folder / ONNX)
    else:
        save_policy(policy, folder, for_lerobot=True)
