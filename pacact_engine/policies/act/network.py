"""ACT (Zhao et al., 2023), with LeRobot's structure and tensor names. All values are normalised."""

import torch
from torch import Tensor, nn

from pacact_engine.core.features import ENVIRONMENT_STATE, STATE
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.layers.backbones import make_backbone
from pacact_engine.policies.layers.transformer import Decoder, Encoder, grid_positions, sequence_positions
from pacact_engine.policies.pace import PaceHead

Inputs = dict[str, Tensor]
"""Normalised observations. Images are (batch, 3, height, width)."""


class ObservationEncoder(nn.Module):
    """What the critic and the other policies share. Tokens: latent, state, environment state, then each camera."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        network, width = config.network, config.network.dim_model
        if config.cameras:
            self.backbone = make_backbone(network)
            self.encoder_img_feat_input_proj = nn.Conv2d(self.backbone.channels, width, 1)
        self.encoder = Encoder(network, network.n_encoder_layers)
        self.encoder_latent_input_proj = nn.Linear(network.latent_dim, width)
        if config.state_size:
            self.encoder_robot_state_input_proj = nn.Linear(config.state_size, width)
        if config.environment_size:
            self.encoder_env_state_input_proj = nn.Linear(config.environment_size, width)
        vectors = 1 + bool(config.state_size) + bool(config.environment_size)
        self.encoder_1d_feature_pos_embed = nn.Embedding(vectors, width)
        self._grids: dict[tuple[torch.Size, torch.device], Tensor] = {}

    def _grid(self, features: Tensor) -> Tensor:
        key = features.shape[1:], features.device
        if key not in self._grids:
            width, rows, columns = key[0]
            self._grids[key] = grid_positions(rows, columns, width).to(features.device)
        return self._grids[key]

    def _feature_maps(self, images: list[Tensor]) -> list[Tensor]:
        if len(images) > 1 and len({image.shape for image in images}) == 1:
            return list(self._feature_maps([torch.cat(images)])[0].chunk(len(images)))
        return [self.encoder_img_feat_input_proj(self.backbone(image)) for image in images]

    def tokens(self, inputs: Inputs, latent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(batch, tokens, width) encoder inputs and their (tokens, width) positions. No latent means zero."""
        project = self.encoder_latent_input_proj
        batch = next(iter(inputs.values())).shape[0]
        vectors = [project.bias.expand(batch, -1) if latent is None else project(latent)]
        if self.config.state_size:
            vectors.append(self.encoder_robot_state_input_proj(inputs[STATE]))
        if self.config.environment_size:
            vectors.append(self.encoder_env_state_input_proj(inputs[ENVIRONMENT_STATE]))
        maps = self._feature_maps([inputs[camera] for camera in self.config.cameras])
        tokens = torch.cat(
            [torch.stack(vectors, dim=1), *(one.flatten(2).transpose(1, 2) for one in maps)], dim=1
        )
        return tokens, torch.cat([self.encoder_1d_feature_pos_embed.weight, *map(self._grid, maps)])

    def encode(self, inputs: Inputs, latent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        tokens, positions = self.tokens(inputs, latent)
        return self.encoder(tokens, positions), positions


class ACT(ObservationEncoder):
    vae_encoder_pos_enc: Tensor

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        network, width = config.network, config.network.dim_model
        if network.use_vae:
            self.vae_encoder = Encoder(network, network.n_vae_encoder_layers)
            self.vae_encoder_cls_embed = nn.Embedding(1, width)
            if config.state_size:
                self.vae_encoder_robot_state_input_proj = nn.Linear(config.state_size, width)
            self.vae_encoder_action_input_proj = nn.Linear(config.action_size, width)
            self.vae_encoder_latent_output_proj = nn.Linear(width, 2 * network.latent_dim)
            tokens = 1 + bool(config.state_size) + network.chunk_size
            self.register_buffer("vae_encoder_pos_enc", sequence_positions(tokens, width)[None])
        self.decoder = Decoder(network)
        self.decoder_pos_embed = nn.Embedding(network.chunk_size, width)
        self.action_head = nn.Linear(width, config.action_size)
        if config.paced:
            self.pace_head = PaceHead(width)

    def posterior(self, inputs: Inputs, actions: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        """The latent's mean and log variance, (batch, latent), from (batch, K, d) actions."""
        tokens = [self.vae_encoder_cls_embed.weight.expand(len(actions), -1, -1)]
        if self.config.state_size:
            tokens.append(self.vae_encoder_robot_state_input_proj(inputs[STATE])[:, None])
        visible = torch.cat([padding.new_ones(len(actions), len(tokens)), ~padding], dim=1)
        tokens.append(self.vae_encoder_action_input_proj(actions))
        summary = self.vae_encoder(torch.cat(tokens, dim=1), self.vae_encoder_pos_enc, 1, visible[:, None])[
            :, 0
        ]
        mean, log_variance = self.vae_encoder_latent_output_proj(summary).chunk(2, dim=-1)
        return mean, log_variance

    def forward(self, inputs: Inputs, latent: Tensor | None = None, steps: int | None = None) -> Tensor:
        """The first `steps` of the K actions, (batch, steps, d)."""
        return self._decode(*self.encode(inputs, latent), steps)

    def _decode(self, memory: Tensor, positions: Tensor, steps: int | None) -> Tensor:
        return self.action_head(self.decoder(self.decoder_pos_embed.weight, memory, positions, steps))

    def with_pace(self, inputs: Inputs, latent: Tensor | None, steps: int) -> tuple[Tensor, Tensor | None]:
        """All K actions and the log of their speed, (batch, 1); or without a pace head, the first `steps`."""
        if not self.config.paced:
            return self(inputs, latent, steps), None
        memory, positions = self.encode(inputs, latent)
        return self._decode(memory, positions, None), self.pace_head(memory.mean(dim=1))
