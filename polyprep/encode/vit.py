"""A pre-norm vision transformer, arranged for fast inference. Its first layer, norms and residual sums are float32."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polyprep.encode.convolutions import convolve
from polyprep.encode.dense import Dense


class Norm(NamedTuple):
    """A layer norm."""

    weight: Tensor
    bias: Tensor
    epsilon: float

    def __call__(self, tokens: Tensor) -> Tensor:
        return F.layer_norm(tokens, self.weight.shape, self.weight, self.bias, self.epsilon)


class Patches(NamedTuple):
    """From normalised pixels (images, 3, side, side) to tokens (images, tokens, width)."""

    weight: Tensor  # (width, 3, patch side, patch side)
    bias: Tensor | None
    class_token: Tensor | None  # (width,)
    positions: Tensor  # (tokens, width)

    def __call__(self, pixels: Tensor) -> Tensor:
        # On a plain backdrop this layer's rounding errors would all be alike, and so add up.
        patches = convolve(pixels, self.weight, self.bias, stride=list(self.weight.shape[2:]), padding=[0, 0])
        tokens = patches.flatten(2).mT
        if self.class_token is not None:
            tokens = torch.cat([self.class_token.expand(len(tokens), 1, -1), tokens], 1)
        return (tokens + self.positions).contiguous()


class Attention(NamedTuple):
    """Multi-head attention. The weights of `query` hold the scale of the logits."""

    query: Dense
    key_and_value: Dense
    output: Dense
    heads: int

    def __call__(self, asking: Tensor, tokens: Tensor) -> Tensor:
        """What each of `asking` (images, some tokens, width) takes from `tokens` (images, tokens, width)."""
        # Each of the three is (images, heads, tokens, size).
        queries = self.query(asking).unflatten(2, (self.heads, -1)).transpose(1, 2)
        keys, values = self.key_and_value(tokens).unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        if queries.is_cpu and queries.dtype == torch.bfloat16:  # where the fused attention takes three times as long
            keys -= keys.mean(2, keepdim=True)  # the softmax is the same, and smaller logits round less
            logits = queries.contiguous() @ keys.mT
            attended = torch.softmax(logits, -1, out=logits) @ values
        else:
            attended = F.scaled_dot_product_attention(queries, keys, values, scale=1)
        return self.output(attended.transpose(1, 2).flatten(2))


class FeedForward(NamedTuple):
    """It adds its result to the tokens."""

    norm: Norm
    expand: Dense
    contract: Dense

    def __call__(self, tokens: Tensor) -> Tensor:
        return tokens + self.contract(self.expand(self.norm(tokens)))


class Block(NamedTuple):
    """One layer, from tokens (images, tokens, width) to as many, or to the first alone."""

    norm: Norm
    attention: Attention
    feed_forward: FeedForward

    def __call__(self, tokens: Tensor, first_only: bool) -> Tensor:
        normed = self.norm(tokens).to(self.attention.query.compute_type)
        kept = slice(1 if first_only else None)
        return self.feed_forward(tokens[:, kept] + self.attention(normed[:, kept], normed))


class AttentionPool(NamedTuple):
    """SigLIP's way from tokens to one: a learned `probe` (1, 1, width) attends to them."""

    probe: Tensor
    attention: Attention
    feed_forward: FeedForward

    def __call__(self, tokens: Tensor) -> Tensor:
        return self.feed_forward(self.attention(self.probe.expand(len(tokens), 1, -1), tokens).float())


@dataclass(frozen=True)
class VisionTransformer:
    """From normalised pixels (images, 3, side, side) to features (images, size)."""

    patches: Patches
    blocks: list[Block]
    last_norm: Norm
    first_norm: Norm | None = None
    pool: AttentionPool | None = None  # without one, the class token is the feature
    projection: Tensor | None = None  # (size, width)

    def __call__(self, pixels: Tensor) -> Tensor:
        tokens = self.patches(pixels)
        if self.first_norm:
            tokens = self.first_norm(tokens)
        for block in self.blocks:
            tokens = block(tokens, first_only=block is self.blocks[-1] and not self.pool)
        tokens = self.last_norm(tokens)
        features = (self.pool(tokens) if self.pool else tokens)[:, 0]
        return features if self.projection is None else F.linear(features, self.projection)
