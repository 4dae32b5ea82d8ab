"""ACT's Transformer, wired and named as in LeRobot. Tokens are (batch, tokens, width).

Positions are added to the queries and keys of every layer, and never to the values.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.policies.config import Network

_WIDE = 1024


def sequence_positions(count: int, width: int) -> Tensor:
    """(count, width) sinusoids: sine on even channels, cosine on odd ones."""
    return _sinusoids(torch.arange(count, dtype=torch.float64), width).float()


def grid_positions(rows: int, columns: int, width: int) -> Tensor:
    """(rows * columns, width). Each axis counts from 1 and is scaled to 2 pi; y comes before x."""
    y, x = (
        _sinusoids(torch.arange(1, n + 1) / (n + 1e-6) * 2 * math.pi, width // 2) for n in (rows, columns)
    )
    return torch.cat([y.repeat_interleave(columns, dim=0), x.repeat(rows, 1)], dim=1)


def _sinusoids(positions: Tensor, width: int) -> Tensor:
    channels = torch.arange(width)
    angles = positions[:, None] / 10000 ** (2 * (channels // 2).to(positions.dtype) / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())


class Dropout(nn.Dropout):
    """On a CPU, torch draws a random number for each value, in one thread. Here each draw serves four."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = bits[: x.numel()].view(x.shape) >= round((self.p - 0.5) * 2**16)
        return x * kept.to(x.dtype).mul_(1 / (1 - self.p))


class Attention(nn.Module):
    """`nn.MultiheadAttention`'s weights. One batch of queries may serve many batches of keys."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        width = network.dim_model
        self.heads, self.dropout = network.n_heads, Dropout(network.dropout)
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * width, width)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * width))
        self.out_proj = nn.Linear(width, width)
        nn.init.zeros_(self.out_proj.bias)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None = None) -> Tensor:
        weights, biases = self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3)
        q, k, v = (
            functional.linear(x, weight, bias).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for x, weight, bias in zip((query, key, value), weights, biases, strict=True)
        )
        mask = None if visible is None else visible[:, None, : q.shape[2]]
        dropout = self.dropout.p if self.training else 0.0
        if dropout and q.is_cpu:  # torch's kernel has no dropout, and its stand-in draws slowly.
            scores = (q * q.shape[-1] ** -0.5) @ k.transpose(2, 3)
            mixed = (
                self.dropout(
                    (scores if mask is None else scores + torch.where(mask, 0, -math.inf)).softmax(-1)
                )
                @ v
            )
        else:
            mixed = functional.scaled_dot_product_attention(q.expand(len(k), -1, -1, -1), k, v, mask, dropout)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.pre_norm = network.pre_norm
        self.activation = getattr(functional, network.feedforward_activation)
        self.dropout = Dropout(network.dropout)
        self.self_attn = Attention(network)
        self.linear1 = nn.Linear(network.dim_model, network.dim_feedforward)
        self.linear2 = nn.Linear(network.dim_feedforward, network.dim_model)
        self.norm1, self.norm2 = nn.LayerNorm(network.dim_model), nn.LayerNorm(network.dim_model)

    def _residual(self, x: Tensor, norm: nn.LayerNorm, block: Callable[[Tensor], Tensor]) -> Tensor:
        return x + self.dropout(block(norm(x))) if self.pre_norm else norm(x + self.dropout(block(x)))

    def _attend_to_self(
        self, x: Tensor, positions: Tensor, keep: int | None, visible: Tensor | None
    ) -> Tensor:
        """Outputs for the first `keep` tokens only. They still attend to all."""
        y = self.norm1(x) if self.pre_norm else x
        placed = y + positions
        x = x[:, :keep] + self.dropout(self.self_attn(placed[:, :keep], placed, y, visible))
        return x if self.pre_norm else self.norm1(x)

    def _feedforward(self, x: Tensor, wanted: Tensor | None) -> Tensor:
        """Nothing reads the outputs of padding, so a CPU saves a wide layer's work on the tokens not `wanted`."""
        if wanted is not None and x.is_cpu and self.linear1.out_features >= _WIDE:
            wanted = wanted[:, : x.shape[1]]
            return torch.zeros_like(x).index_put_((wanted,), self._feedforward(x[wanted], None))
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class EncoderLayer(_Layer):
    def forward(self, x: Tensor, positions: Tensor, keep: int | None, visible: Tensor | None) -> Tensor:
        wanted = None if visible is None or visible.shape[1] > 1 else visible[:, 0]
        x = self._attend_to_self(x, positions, keep, visible)
        return self._residual(x, self.norm2, lambda y: self._feedforward(y, wanted))


class DecoderLayer(_Layer):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.multihead_attn = Attention(network)
        self.norm3 = nn.LayerNorm(network.dim_model)
        self.constants: dict[int | None, Tensor] | None = None
        """For a first layer whose weights will never change again: its self-attention, which sees no input."""

    def forward(
        self,
        x: Tensor,
        positions: Tensor,
        keys: Tensor,
        memory: Tensor,
        keep: int | None,
        wanted: Tensor | None,
    ) -> Tensor:
        kept = {} if self.constants is None else self.constants
        if keep not in kept:
            kept[keep] = self._attend_to_self(x, positions, keep, None)
        x = self._residual(
            kept[keep], self.norm2, lambda y: self.multihead_attn(y + positions[:keep], keys, memory)
        )
        return self._residual(x, self.norm3, lambda y: self._feedforward(y, wanted))


def _initialise(module: nn.Module) -> None:
    for parameter in module.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)


class Encoder(nn.Module):
    def __init__(self, network: Network, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(network) for _ in range(layers))
        self.norm = nn.LayerNorm(network.dim_model) if network.pre_norm else nn.Identity()
        _initialise(self)

    def forward(
        self, x: Tensor, positions: Tensor, keep: int | None = None, visible: Tensor | None = None
    ) -> Tensor:
        """Outputs for the first `keep` tokens. `visible`, (batch or 1, tokens or 1, tokens), says who sees whom."""
        for layer in self.layers:
            x = layer(x, positions, keep if layer is self.layers[-1] else None, visible)
        return self.norm(x)


class Decoder(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.has_dropout = network.dropout > 0
        self.layers = nn.ModuleList(DecoderLayer(network) for _ in range(network.n_decoder_layers))
        self.norm = nn.LayerNorm(network.dim_model)
        _initialise(self)

    def forward(
        self,
        queries: Tensor,
        memory: Tensor,
        memory_positions: Tensor,
        steps: int | None,
        wanted: Tensor | None = None,
    ) -> Tensor:
        """(K, width) query positions to (batch, steps, width). The last layer skips the unused queries."""
        # The input is zeros, so until it meets the memory one row serves the whole batch.
        rows = len(memory) if self.training and self.has_dropout else 1
        x = queries.new_zeros(rows, *queries.shape)
        keys = memory + memory_positions
        for layer in self.layers:
            x = layer(
                x, queries, keys, memory, *((steps, wanted) if layer is self.layers[-1] else (None, None))
            )
        return self.norm(x)
