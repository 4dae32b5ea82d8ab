"""ACT (Zhao et al., 2023), with LeRobot's structure and tensor names. All values are normalised."""

import torch
from torch import Tensor, nn

from pacact_engine.core.features import STATE
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.layers.encoder import ObservationEncoder
from pacact_engine.policies.layers.transformer import Decoder, Encoder, sequence_positions
from pacact_engine.policies.network import ChunkNetwork, Inputs
from pacact_engine.policies.playback import SpeedHead


class ACT(ObservationEncoder, ChunkNetwork):
    """A decoder reads K actions from the encoded observation. In training, a CVAE encoder gives it a latent."""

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
            self.pace_head = SpeedHead(width)

    def posterior(self, inputs: Inputs, actions: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latent's mean and log variance, (batch, latent), from (batch, K, d) actions."""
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
        """Return the first `steps` of the K actions, (batch, steps, d)."""
        return self._decode(*self.encode(inputs, latent), steps)

    def _decode(self, memory: Tensor, positions: Tensor, steps: int | None) -> Tensor:
        return self.action_head(self.decoder(self.decoder_pos_embed.weight, memory, positions, steps))

    def predict(self, inputs: Inputs, steps: int, noise: Tensor | None) -> Tensor:
        return self(inputs, None, steps)

    def with_speed(
        self, inputs: Inputs, steps: int, latent: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        if not self.config.paced:
            return self(inputs, latent, steps), None
        chunk, log_speed, _ = self.with_summary(inputs, latent)
        return chunk, log_speed

    def with_summary(self, inputs: Inputs, latent: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return a paced policy's K actions, the log of their speed, and the mean of the encoder's tokens."""
        memory, positions = self.encode(inputs, latent)
        summary = memory.mean(dim=1)
        return self._decode(memory, positions, None), self.pace_head(summary), summary
