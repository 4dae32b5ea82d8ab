"""ACT's Transformer, wired and named as in LeRobot. Tokens are (batch, tokens, width).

Positions are added to the queries and keys of every layer, and never to the values.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.policies.config import Network


def sequence_positions(count: int, width: int) -> Tensor:
    """Return (count, width) sinusoids, with the sine on even channels and the cosine on odd ones."""
    return _sinusoids(torch.arange(count, dtype=torch.float64), width).float()


def grid_positions(rows: int, columns: int, width: int) -> Tensor:
    """Return (rows * columns, width) sinusoids for a feature map: half of the channels for y, then half for x."""
    y = _sinusoids(_angles(rows), width // 2)
    x = _sinusoids(_angles(columns), width // 2)
    return torch.cat([y.repeat_interleave(columns, dim=0), x.repeat(rows, 1)], dim=1)


def _angles(count: int) -> Tensor:
    """An axis counts from 1, and is scaled to end at 2 pi."""
    return torch.arange(1, count + 1) / (count + 1e-6) * 2 * math.pi


def _sinusoids(positions: Tensor, width: int) -> Tensor:
    channels = torch.arange(width)
    angles = positions[:, None] / 10000 ** (2 * (channels // 2).to(positions.dtype) / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())


class Attention(nn.Module):
    """Multi-head attention with `nn.MultiheadAttention`'s weights. One row of queries may serve a whole batch."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        width = network.dim_model
        self.heads = network.n_heads
        self.dropout = network.dropout
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * width, width)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * width))
        self.out_proj = nn.Linear(width, width)
        nn.init.zeros_(self.out_proj.bias)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None = None) -> Tensor:
        """Mix the values for each query. `visible` is as in `Encoder.forward`."""
        weights = self.in_proj_weight.chunk(3)
        biases = self.in_proj_bias.chunk(3)
        queries, keys, values = (
            functional.linear(tokens, weight, bias).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for tokens, weight, bias in zip((query, key, value), weights, biases, strict=True)
        )
        mixed = functional.scaled_dot_product_attention(
            queries.expand(len(keys), -1, -1, -1),
            keys,
            values,
            attn_mask=None if visible is None else visible[:, None, : query.shape[1]],
            dropout_p=self.dropout if self.training else 0.0,
        )
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    """The self-attention and the feed-forward block that encoder and decoder layers share."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.pre_norm = network.pre_norm
        self.activation = getattr(functional, network.feedforward_activation)
        self.dropout = nn.Dropout(network.dropout)
        self.self_attn = Attention(network)
        self.linear1 = nn.Linear(network.dim_model, network.dim_feedforward)
        self.linear2 = nn.Linear(network.dim_feedforward, network.dim_model)
        self.norm1 = nn.LayerNorm(network.dim_model)
        self.norm2 = nn.LayerNorm(network.dim_model)

    def _residual(self, x: Tensor, norm: nn.LayerNorm, block: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(block(norm(x)))
        return norm(x + self.dropout(block(x)))

    def _attend_to_self(
        self, x: Tensor, positions: Tensor, keep: int | None, visible: Tensor | None = None
    ) -> Tensor:
        """Return outputs for the first `keep` tokens only. They still attend to all."""
        values = self.norm1(x) if self.pre_norm else x
        keys = values + positions
        x = x[:, :keep] + self.dropout(self.self_attn(keys[:, :keep], keys, values, visible))
        return x if self.pre_norm else self.norm1(x)

    def _feedforward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class EncoderLayer(_Layer):
    """Self-attention, then a feed-forward block."""

    def forward(self, x: Tensor, positions: Tensor, keep: int | None, visible: Tensor | None) -> Tensor:
        x = self._attend_to_self(x, positions, keep, visible)
        return self._residual(x, self.norm2, self._feedforward)


class DecoderLayer(_Layer):
    """Self-attention, attention to the encoder's output, then a feed-forward block."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.multihead_attn = Attention(network)
        self.norm3 = nn.LayerNorm(network.dim_model)

    def forward(self, x: Tensor, positions: Tensor, keys: Tensor, memory: Tensor, keep: int | None) -> Tensor:
        x = self._attend_to_self(x, positions, keep)
        x = self._residual(x, self.norm2, lambda y: self.multihead_attn(y + positions[:keep], keys, memory))
        return self._residual(x, self.norm3, self._feedforward)


def _initialise(module: nn.Module) -> None:
    for parameter in module.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)


class Encoder(nn.Module):
    """A stack of encoder layers."""

    def __init__(self, network: Network, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(network) for _ in range(layers))
        self.norm = nn.LayerNorm(network.dim_model) if network.pre_norm else nn.Identity()
        _initialise(self)

    def forward(
        self, x: Tensor, positions: Tensor, keep: int | None = None, visible: Tensor | None = None
    ) -> Tensor:
        """Return the outputs for the first `keep` tokens, or for all.

        `visible` is (batch or 1, tokens or 1, tokens), and true where the row's token may attend to the column's.
        """
        for layer in self.layers:
            x = layer(x, positions, keep if layer is self.layers[-1] else None, visible)
        return self.norm(x)


class Decoder(nn.Module):
    """A stack of decoder layers, with one query for each of a chunk's K actions."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.has_dropout = network.dropout > 0
        self.layers = nn.ModuleList(DecoderLayer(network) for _ in range(network.n_decoder_layers))
        self.norm = nn.LayerNorm(network.dim_model)
        _initialise(self)

    def forward(self, queries: Tensor, memory: Tensor, memory_positions: Tensor, steps: int | None) -> Tensor:
        """Return (batch, steps, width) outputs for the first `steps` of the (K, width) query positions."""
        # The input is zeros, so until it meets the memory one row serves the whole batch.
        rows = len(memory) if self.training and self.has_dropout else 1
        x = queries.new_zeros(rows, *queries.shape)
        keys = memory + memory_positions
        for layer in self.layers:
            x = layer(x, queries, keys, memory, steps if layer is self.layers[-1] else None)
        return self.norm(x)
