"""The transformer's layers, arranged so that a CPU does no work on padding."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import ROW_BLOCK, Linear

CACHED_VALUES = 1 << 18  # a block whose intermediate results stay in the cache


def _dropout_mask(like: Tensor, rate: float) -> Tensor:
    """Torch's CPU dropout draws a number per value. One draw here serves eight, at a rate rounded to 1/256."""
    level = min(255, round(rate * 256))
    bits = torch.empty(-(-like.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    return bits.view(torch.uint8)[: like.numel()].view(like.shape).ge_(level).to(like.dtype).mul_(256 / (256 - level))


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    return values * _dropout_mask(values, rate) if values.is_cpu else F.dropout(values, rate)


class _MishDropout(torch.autograd.Function):
    """Mish from a single sigmoid, since tanh(softplus(x)) = 2 / (1 + sigmoid(-x)^2) - 1, and dropout with it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        values, slopes = torch.empty_like(x), torch.empty_like(x)
        rows = max(1, CACHED_VALUES // x[0].numel())
        for block, value, slope in zip(x.split(rows), values.split(rows), slopes.split(rows), strict=True):
            low = block.neg().sigmoid_()
            inverse = torch.addcmul(x.new_ones(()), low, low).reciprocal_()
            gate = torch.add(x.new_full((), -1), inverse, alpha=2)
            spread = inverse.mul_(low).square_()
            torch.addcmul(gate, spread.addcmul_(spread, low, value=-1), block, value=4, out=slope)
            torch.mul(gate, block, out=value)
            if rate:
                slope.mul_(mask := _dropout_mask(block, rate))
                value.mul_(mask)
        ctx.save_for_backward(slopes)
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * ctx.saved_tensors[0], None


def mish_dropout(x: Tensor, rate: float) -> Tensor:
    return _MishDropout.apply(x, rate) if x.is_cpu else dropout(F.mish(x), rate)


class Packing:
    """Between (outfits, places, width) and (tokens, width). A GPU keeps the padding: fixed shapes matter more there."""

    def __init__(self, mask: Tensor) -> None:
        self.mask, self.tokens = mask, None
        if mask.is_cpu:
            real_first = mask.flatten().logical_not().argsort(stable=True)
            self.tokens = real_first[: -(-int(mask.sum()) // ROW_BLOCK) * ROW_BLOCK]

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self.tokens is None else flat.index_select(0, self.tokens)

    def unpack(self, packed: Tensor) -> Tensor:
        if self.tokens is not None:
            packed = packed.new_zeros(self.mask.numel(), packed.shape[1]).index_copy_(0, self.tokens, packed)
        return packed.unflatten(0, self.mask.shape)


class EncoderLayer(nn.Module):
    """A pre-norm layer with Mish, which computes what `nn.TransformerEncoderLayer` does."""

    def __init__(self, width: int, heads: int, feed_forward: int, rate: float) -> None:
        super().__init__()
        self.heads, self.rate = heads, rate
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = Linear(width, 3 * width), Linear(width, width)
        self.expand, self.contract = Linear(width, feed_forward), Linear(feed_forward, width)
        nn.init.xavier_uniform_(self.qkv.weight)

    def forward(self, tokens: Tensor, packing: Packing, is_last: bool) -> Tensor:
        """The last layer returns only the outfit tokens, since nothing reads the others."""
        rate = self.rate * self.training
        qkv = packing.unpack(self.qkv(self.attention_norm(tokens))).unflatten(2, (3, self.heads, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4).contiguous()
        queries = queries[:, :, :1] if is_last else queries
        logits = (queries @ keys.mT * keys.shape[-1] ** -0.5).masked_fill(~packing.mask[:, None, None], -torch.inf)
        attended = (dropout(logits.softmax(-1), rate) @ values).transpose(1, 2).flatten(2)
        if is_last:
            tokens, attended = packing.unpack(tokens)[:, 0], attended[:, 0]
        else:
            attended = packing.pack(attended)
        tokens = tokens + dropout(self.mix(attended), rate)
        return tokens + dropout(self.contract(mish_dropout(self.expand(self.feed_norm(tokens)), rate)), rate)
