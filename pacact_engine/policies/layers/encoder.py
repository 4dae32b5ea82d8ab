"""ACT's observation encoder, on which the critic and the other bundled policies are built too."""

import torch
from torch import Tensor, nn

from pacact_engine.core.features import ENVIRONMENT_STATE, STATE, split_key
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.layers.backbones import make_backbone
from pacact_engine.policies.layers.transformer import Encoder, grid_positions
from pacact_engine.policies.network import Inputs


class ObservationEncoder(nn.Module):
    """A Transformer over these tokens: the latent, the state, the environment's state, then each camera's."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        network, width = config.network, config.network.dim_model
        self._has_grids = network.camera_tokens == "grid"
        if config.cameras:
            self.backbone = make_backbone(network)
        if not self._has_grids:
            self.encoder_camera_input_proj = nn.ModuleList(
                nn.Linear(self._feature_count(camera), width) for camera in config.cameras
            )
        elif config.cameras:
            self.encoder_img_feat_input_proj = nn.Conv2d(self.backbone.channels, width, 1)
        self.encoder = Encoder(network, network.n_encoder_layers)
        self.encoder_latent_input_proj = nn.Linear(network.latent_dim, width)
        if config.state_size:
            self.encoder_robot_state_input_proj = nn.Linear(config.state_size, width)
        if config.environment_size:
            self.encoder_env_state_input_proj = nn.Linear(config.environment_size, width)
        vectors = 1 + bool(config.state_size) + bool(config.environment_size)
        if not self._has_grids:
            vectors += len(config.cameras)
        self.encoder_1d_feature_pos_embed = nn.Embedding(vectors, width)
        if self._has_grids and config.cameras and config.observation_steps > 1:
            self.encoder_age_embed = nn.Embedding(config.observation_steps, width)
        self._grids: dict[tuple[torch.Size, torch.device], Tensor] = {}

    @torch.no_grad()
    def _feature_count(self, camera: str) -> int:
        """Return how many numbers the backbone makes of one of a camera's images."""
        height, width = (size // self.config.shrink.get(camera, 1) for size in self.config.inputs[camera][:2])
        return self.backbone(torch.zeros(1, 3, height, width)).numel()

    def _grid(self, features: Tensor) -> Tensor:
        key = features.shape[1:], features.device
        if key not in self._grids:
            width, rows, columns = key[0]
            self._grids[key] = grid_positions(rows, columns, width).to(features.device)
        return self._grids[key]

    def _feature_maps(self, images: list[Tensor]) -> list[Tensor]:
        if len(images) > 1 and len({image.shape for image in images}) == 1:
            return list(self._feature_maps([torch.cat(images)])[0].chunk(len(images)))
        return [self._feature_map(image) for image in images]

    def _feature_map(self, images: Tensor) -> Tensor:
        features = self.backbone(images)
        return self.encoder_img_feat_input_proj(features) if self._has_grids else features

    def tokens(self, inputs: Inputs, latent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return (batch, tokens, width) encoder inputs and their (tokens, width) positions. No latent means zero."""
        project = self.encoder_latent_input_proj
        batch = next(iter(inputs.values())).shape[0]
        vectors = [project.bias.expand(batch, -1) if latent is None else project(latent)]
        if self.config.state_size:
            vectors.append(self.encoder_robot_state_input_proj(inputs[STATE]))
        if self.config.environment_size:
            vectors.append(self.encoder_env_state_input_proj(inputs[ENVIRONMENT_STATE]))
        maps = self._feature_maps([inputs[camera] for camera in self.config.cameras])
        if not self._has_grids:
            for project_camera, features in zip(self.encoder_camera_input_proj, maps, strict=True):
                # In the order of the channels-last memory, which needs no copy.
                vectors.append(project_camera(features.permute(0, 2, 3, 1).flatten(1)))
            return torch.stack(vectors, dim=1), self.encoder_1d_feature_pos_embed.weight
        if maps and self.config.observation_steps > 1:
            # Every camera's tokens have the same positions, so a past frame is marked by its age.
            ages = [split_key(camera)[1] for camera in self.config.cameras]
            marks = self.encoder_age_embed.weight[..., None, None]
            maps = [features + marks[age] for features, age in zip(maps, ages, strict=True)]
        tokens = torch.cat(
            [torch.stack(vectors, dim=1), *(features.flatten(2).transpose(1, 2) for features in maps)], dim=1
        )
        return tokens, torch.cat([self.encoder_1d_feature_pos_embed.weight, *map(self._grid, maps)])

    def encode(self, inputs: Inputs, latent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the encoded (batch, tokens, width) tokens, and their positions."""
        tokens, positions = self.tokens(inputs, latent)
        return self.encoder(tokens, positions), positions
