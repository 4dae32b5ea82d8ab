"""What FACT expected of each chunk that it executed, beside what came of it."""

import io
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

from pacact_engine.core.features import Array, Observation
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.fact.network import frame_of
from pacact_engine.policies.policy import Policy

_SCHEMA = pa.schema(
    {
        "episode": pa.int64(),
        "step": pa.int64(),
        "progress": pa.float64(),
        "frame_mse": pa.float64(),
        "still_mse": pa.float64(),
        "frames": pa.binary(),
    }
)


def _jpeg(frames: list[Array]) -> bytes:
    file = io.BytesIO()
    Image.fromarray((255 * np.hstack(frames)).round().astype(np.uint8)).save(
        file, "JPEG", quality=85, subsampling=0
    )
    return file.getvalue()


class Forecaster(Controller):
    """A frame is predicted for the next replan, so that call shows the real one."""

    def __init__(self, policy: Policy, seeds: Array) -> None:
        super().__init__(policy, seeds)
        self._rows: list[dict[str, Any]] = []
        self._open: dict[int, tuple[dict[str, Any], Array, Array]] = {}

    def _pixels(self, frames: torch.Tensor) -> Array:
        mean, std = self._policy.scales[self._policy.model.camera]
        return (frames.permute(0, 2, 3, 1).cpu().numpy() * std + mean).clip(0, 1)

    @torch.no_grad()
    def _predict(self, ids: Array, observation: Observation) -> Array:
        policy, camera = self._policy, self._policy.model.camera
        chunks = policy.predict(observation, policy.config.network.chunk_size, self._turns(ids))
        inputs = policy.inputs(observation)
        outcome = policy.model.predict_outcome(inputs, policy.normalised(chunks, observation))
        rows = [
            {"episode": self.seeds[index], "step": self._step[index], "progress": progress}
            for index, progress in zip(ids, outcome.progress[:, 0].tolist(), strict=True)
        ]
        self._rows += rows
        if camera:
            present = frame_of(inputs[camera])
            shown = zip(ids, rows, self._pixels(present), self._pixels(present + outcome.change), strict=True)
            for index, row, real, next_predicted in shown:
                if index in self._open:
                    earlier, still, predicted = self._open[index]
                    earlier["frame_mse"], earlier["still_mse"] = (
                        np.mean((frame - real) ** 2) for frame in (predicted, still)
                    )
                    earlier["frames"] = _jpeg([predicted, real])
                self._open[index] = row, real, next_predicted
        return chunks[:, : self._ahead]

    def tables(self) -> dict[str, Any]:
        return {"forecasts": pa.Table.from_pylist(self._rows, _SCHEMA)}
