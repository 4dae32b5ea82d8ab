"""FACT: one Transformer denoises actions, progress and a future frame.

Its tokens are the observation P, the noisy action A, the executed action G, the progress V and the frame I.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.fact.settings import Fact
from pacact_engine.policies.layers.denoising import NoiseSchedule
from pacact_engine.policies.layers.encoder import ObservationEncoder
from pacact_engine.policies.network import ChunkNetwork, Inputs

FRAME_PX = 48
"""The side of the predicted frame, whatever the camera's."""
_PATCH_PX = 12
_PATCHES = (FRAME_PX // _PATCH_PX) ** 2
_ACTIONS_PER_TOKEN = 4
_SEES = {"P": "P", "A": "PA", "G": "PG", "V": "PGVI", "I": "PGVI"}
_SEES_WITHOUT_G = _SEES | {"V": "PAVI", "I": "PAVI"}


class Outcome(NamedTuple):
    """What comes of executing a chunk."""

    progress: Tensor
    """(n, 1)."""
    change: Tensor
    """(n, 3, 48, 48): the frame at the next replan less the present one, normalised. Empty without I."""


def frame_of(images: Tensor) -> Tensor:
    return (
        images
        if images.shape[2:] == (FRAME_PX, FRAME_PX)
        else functional.adaptive_avg_pool2d(images, FRAME_PX)
    )


def _patches(frames: Tensor) -> Tensor:
    return functional.pixel_unshuffle(frames, _PATCH_PX).flatten(2).transpose(1, 2)


def _grouped(actions: Tensor) -> Tensor:
    padded = functional.pad(actions, (0, 0, 0, -actions.shape[1] % _ACTIONS_PER_TOKEN))
    return padded.reshape(len(actions), -1, _ACTIONS_PER_TOKEN * actions.shape[2])


class FACT(ObservationEncoder, ChunkNetwork):
    """The observation encoder's Transformer, with the other four kinds of token added to its own."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        self.settings: Fact = config.own_settings()
        width = config.network.dim_model
        self.camera = config.cameras[-1] if self.settings.future and config.cameras else None
        self.encoder_latent_input_proj.weight.requires_grad_(False)
        self.schedule = NoiseSchedule(self.settings.noise_levels, width)
        grouped, patch = _ACTIONS_PER_TOKEN * config.action_size, 3 * _PATCH_PX**2
        kinds = {"A": (-(-self.settings.chunk_size // _ACTIONS_PER_TOKEN), grouped), "V": (1, 1)}
        if self.settings.executed_action:
            kinds["G"] = -(-self.settings.replan_steps // _ACTIONS_PER_TOKEN), grouped
        if self.camera:
            kinds["I"] = _PATCHES, patch
            self.present = nn.Linear(patch, width)
        self.places = nn.ParameterDict(
            {kind: torch.randn(count, width) for kind, (count, _) in kinds.items()}
        )
        self.into = nn.ModuleDict({kind: nn.Linear(size, width) for kind, (_, size) in kinds.items()})
        self.out = nn.ModuleDict(
            {kind: nn.Linear(width, size) for kind, (_, size) in kinds.items() if kind != "G"}
        )

    def _mix(self, tokens: tuple[Tensor, Tensor], parts: dict[str, Tensor]) -> dict[str, Tensor]:
        """The outputs for the embedded `parts`, each of which attends only to the kinds that it may see."""
        parts = {"P": tokens[0], **parts}
        positions = torch.cat([tokens[1], *(self.places[kind] for kind in parts if kind != "P")])
        sees = _SEES if self.settings.executed_action else _SEES_WITHOUT_G
        sizes = [part.shape[1] for part in parts.values()]
        allowed = torch.tensor([[other in sees[kind] for other in parts] for kind in parts])
        kinds = torch.arange(len(parts)).repeat_interleave(torch.tensor(sizes))
        visible = allowed[kinds][:, kinds].to(positions.device)
        mixed = self.encoder(
            torch.cat(list(parts.values()), dim=1) + positions, positions, None, visible[None]
        )
        outputs = zip(parts, mixed.split(sizes, dim=1), strict=True)
        return {kind: self.out[kind](output) for kind, output in outputs if kind in self.out}

    def _noisy(self, kind: str, values: Tensor, timestep: Tensor) -> Tensor:
        return self.into[kind](values) + self.schedule(timestep)[:, None]

    def _actions(self, outputs: dict[str, Tensor]) -> Tensor:
        return outputs["A"].reshape(len(outputs["A"]), -1, self.config.action_size)[
            :, : self.settings.chunk_size
        ]

    def forward(
        self,
        inputs: Inputs,
        noisy: Tensor,
        timestep: Tensor,
        executed: Tensor,
        outcome: Outcome,
        outcome_timestep: Tensor,
        tokens: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, Outcome]:
        """The clean actions and outcome, from noisy ones. `noisy` and `executed` are (n, K, d)."""
        parts = {"A": self._noisy("A", _grouped(noisy), timestep)}
        parts["V"] = self._noisy("V", outcome.progress[:, None], outcome_timestep)
        if self.settings.executed_action:
            parts["G"] = self.into["G"](_grouped(executed[:, : self.settings.replan_steps]))
        if self.camera:
            present = self.present(_patches(frame_of(inputs[self.camera])))
            parts["I"] = self._noisy("I", _patches(outcome.change), outcome_timestep) + present
        outputs, change = self._mix(tokens or self.tokens(inputs), parts), outcome.change
        if self.camera:
            grid = outputs["I"].transpose(1, 2).unflatten(2, (FRAME_PX // _PATCH_PX, -1))
            change = functional.pixel_shuffle(grid, _PATCH_PX)
        return self._actions(outputs), Outcome(outputs["V"][:, 0], change)

    def predict_outcome(
        self, inputs: Inputs, actions: Tensor, tokens: tuple[Tensor, Tensor] | None = None
    ) -> Outcome:
        """The expected outcome of (n, K, d) actions: one step of denoising, from the middle of the noise."""
        side, clean = FRAME_PX if self.camera else 0, actions.new_zeros(1, dtype=torch.int64)
        blank = Outcome(actions.new_zeros(len(actions), 1), actions.new_zeros(len(actions), 3, side, side))
        return self(inputs, actions, clean, actions, blank, clean + self.schedule.timesteps - 1, tokens)[1]

    def predict(self, inputs: Inputs, steps: int, noise: Tensor | None) -> Tensor:
        """Denoise every candidate, and return the one of most predicted progress."""
        assert noise is not None
        count, candidates = noise.shape[:2]
        observed, positions = self.tokens(inputs)
        tokens = observed.repeat_interleave(candidates, dim=0), positions

        def denoise(x: Tensor, timestep: Tensor) -> Tensor:
            return self._actions(self._mix(tokens, {"A": self._noisy("A", _grouped(x), timestep)}))

        actions = self.schedule.sample(denoise, noise.flatten(0, 1), self.settings.sampling_steps)
        if candidates == 1:
            return actions[:, :steps]
        repeated = {key: values.repeat_interleave(candidates, dim=0) for key, values in inputs.items()}
        best = self.predict_outcome(repeated, actions, tokens).progress.view(count, candidates).argmax(dim=1)
        return actions.unflatten(0, (count, candidates))[torch.arange(count), best, :steps]
