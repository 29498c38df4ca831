"""Small networks, each from all of an item's features to a unit vector. Items that go together lie close.

One large network memorises a shop's few thousand outfits. Small ones each err in another way, which their mean evens.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import Linear
from polyprep.model.layers import Packing, dropout
from polyprep.model.loss import RealItems, picking_loss

HIDDEN_SIZE, STYLE_SIZE = 128, 32
HIDDEN_DROPOUT = 1.25  # times that of the features
INPUT_SCALE = 5  # features have unit length, so each of their values is small
SHARPNESS = 10  # the inverse temperature of the loss


class StyleNetworks(nn.Module):
    """The members share no weight. They are stored side by side, so that one matrix product serves all."""

    def __init__(self, feature_size: int, members: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.hidden = Linear(feature_size, members * HIDDEN_SIZE)
        nn.init.normal_(self.hidden.weight, std=0.3 / INPUT_SCALE)
        self.output = nn.Parameter(torch.randn(members, HIDDEN_SIZE, STYLE_SIZE) * 0.5 * HIDDEN_SIZE**-0.5)

    def forward(self, features: Tensor) -> Tensor:
        """From (items, size) to (items, members, STYLE_SIZE)."""
        noisy_features = dropout(features, self.rate * self.training)
        hidden = dropout(F.gelu(self.hidden(INPUT_SCALE * noisy_features)), HIDDEN_DROPOUT * self.rate * self.training)
        by_member = hidden.unflatten(1, (-1, HIDDEN_SIZE)).transpose(0, 1)
        return F.normalize(by_member @ self.output, dim=-1).transpose(0, 1)

    def agreement(self, features: Tensor, packing: Packing) -> Tensor:
        """From packed (items, size) to (outfits,): the mean cosine over all members and all pairs of items."""
        vectors = packing.unpack(self(features).flatten(1)) * packing.mask[..., None]
        sizes = packing.mask.sum(1)
        sum_over_pairs = vectors.sum(1).square().sum(1) / len(self.output) - sizes
        return sum_over_pairs / (sizes * (sizes - 1)).clamp(min=1)

    def contrastive_loss(self, features: Tensor, items: RealItems) -> Tensor:
        """From the rest of its outfit, each member picks each item out of those that could replace it in a negative."""
        packing = items.packing
        vectors = self(features)
        padded = packing.unpack(vectors.flatten(1)) * packing.mask[..., None]
        rest = packing.pack(padded.sum(1, keepdim=True) - padded).view_as(vectors)
        logits = SHARPNESS * F.normalize(rest, dim=-1).transpose(0, 1) @ vectors.permute(1, 2, 0)

        # Square matrices are (blanks, candidates). A product is a candidate once for each use, as in the negatives.
        products = packing.pack(items.products)
        pools = packing.pack(items.pools)
        is_same_product = (products[:, None] == products) & items.is_item
        outfit_products = packing.pack(
            items.products.masked_fill(~packing.mask, -1)[:, None].expand(-1, padded.shape[1], -1)
        )
        is_held = (outfit_products[:, :, None] == products).any(1)
        weight_of_all_uses = (is_same_product * items.item_weights).sum(1).clamp(min=1)
        other_uses_of_answer = torch.diag((weight_of_all_uses / items.item_weights.clamp(min=1)).log())
        is_barred = is_held | (pools[:, None] != pools)
        return picking_loss(logits, other_uses_of_answer, is_barred, items) / len(self.output)
