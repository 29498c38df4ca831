"""The transformer's layers, arranged so that a CPU does no work on padding."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import ROW_BLOCK, Linear

CACHED_VALUES = 1 << 18  # a block whose intermediate results stay in the cache


def _dropout_mask(like: Tensor, rate: float) -> Tensor:
    """Torch's CPU dropout draws a number per value. One draw here serves eight, at a rate rounded to 1/256."""
    threshold = min(255, round(rate * 256))
    random_words = torch.empty(math.ceil(like.numel() / 8), dtype=torch.int64).random_(-(2**63), None)
    random_bytes = random_words.view(torch.uint8)[: like.numel()].view(like.shape)
    is_kept = random_bytes.ge_(threshold)
    return is_kept.to(like.dtype).mul_(256 / (256 - threshold))


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    return values * _dropout_mask(values, rate) if values.is_cpu else F.dropout(values, rate)


class _MishDropout(torch.autograd.Function):
    """Mish and dropout in one pass over blocks that stay in the cache, from one sigmoid and no other costly function.

    With s = sigmoid(-x), Mish is x * gate, where gate = tanh(softplus(x)) = 2 / (1 + s^2) - 1.
    Its slope is gate + 4 x (1 - s) (s / (1 + s^2))^2.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        values = torch.empty_like(x)
        slopes = torch.empty_like(x)
        rows = max(1, CACHED_VALUES // x[0].numel())
        for block, value, slope in zip(x.split(rows), values.split(rows), slopes.split(rows), strict=True):
            s = block.neg().sigmoid_()
            inverse = torch.addcmul(x.new_ones(()), s, s).reciprocal_()  # 1 / (1 + s^2)
            gate = torch.add(x.new_full((), -1), inverse, alpha=2)
            squared_ratio = inverse.mul_(s).square_()
            quarter_gate_slope = squared_ratio.addcmul_(squared_ratio, s, value=-1)
            torch.addcmul(gate, quarter_gate_slope, block, value=4, out=slope)
            torch.mul(gate, block, out=value)
            if rate:
                mask = _dropout_mask(block, rate)
                slope.mul_(mask)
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
        self.mask = mask  # (outfits, places)
        self.tokens = None  # the flat places that are kept
        if mask.is_cpu:
            real_first = mask.flatten().logical_not().argsort(stable=True)
            blocks = math.ceil(int(mask.sum()) / ROW_BLOCK)  # a little padding stays, to fill the last
            self.tokens = real_first[: blocks * ROW_BLOCK]

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self.tokens is None else flat.index_select(0, self.tokens)

    def unpack(self, packed: Tensor) -> Tensor:
        if self.tokens is not None:
            packed = packed.new_zeros(self.mask.numel(), packed.shape[1]).index_copy_(0, self.tokens, packed)
        return packed.unflatten(0, self.mask.shape)


class DistinctPacking(Packing):
    """Packs each distinct item once, for what depends on the item alone. `codes` is equal for equal items."""

    def __init__(self, mask: Tensor, codes: Tensor) -> None:
        self.mask = mask
        distinct_codes, self.token_of_place = codes.unique(return_inverse=True)
        places = torch.arange(codes.numel())
        self.tokens = torch.empty_like(distinct_codes).scatter_(0, self.token_of_place.flatten(), places)

    def unpack(self, packed: Tensor) -> Tensor:
        return F.embedding(self.token_of_place, packed)


class EncoderLayer(nn.Module):
    """A pre-norm layer with Mish, which computes what `nn.TransformerEncoderLayer` does."""

    def __init__(self, width: int, heads: int, feed_forward: int, rate: float) -> None:
        super().__init__()
        self.heads, self.rate = heads, rate
        self.attention_norm = nn.LayerNorm(width)
        self.feed_norm = nn.LayerNorm(width)
        self.qkv = Linear(width, 3 * width)
        self.mix = Linear(width, width)
        self.expand = Linear(width, feed_forward)
        self.contract = Linear(feed_forward, width)
        nn.init.xavier_uniform_(self.qkv.weight)

    def _attend(self, tokens: Tensor, packing: Packing, is_last: bool, rate: float) -> Tensor:
        """From packed (tokens, width) to (outfits, places, width), with one place if it `is_last`."""
        qkv = packing.unpack(self.qkv(self.attention_norm(tokens))).unflatten(2, (3, self.heads, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4).contiguous()  # each (outfits, heads, places, size)
        if is_last:
            queries = queries[:, :, :1]
        logits = queries @ keys.mT * keys.shape[-1] ** -0.5
        attention = logits.masked_fill(~packing.mask[:, None, None], -torch.inf).softmax(-1)
        return (dropout(attention, rate) @ values).transpose(1, 2).flatten(2)

    def forward(self, tokens: Tensor, packing: Packing, is_last: bool) -> Tensor:
        """Packed (tokens, width) in and out. The last layer gives only the outfit tokens, since nothing reads more."""
        rate = self.rate * self.training
        attended = self._attend(tokens, packing, is_last, rate)
        if is_last:
            tokens = packing.unpack(tokens)[:, 0]
            attended = attended[:, 0]
        else:
            attended = packing.pack(attended)
        tokens = tokens + dropout(self.mix(attended), rate)
        hidden = mish_dropout(self.expand(self.feed_norm(tokens)), rate)
        return tokens + dropout(self.contract(hidden), rate)
