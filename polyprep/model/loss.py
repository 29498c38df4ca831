"""The focal loss and the contrastive one. `weighting` gives the weights that multiply them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polyprep.model.layers import Packing

HUGE = 1e4  # stands for infinity, which would turn gradients into NaN


def focal_loss(logits: Tensor, labels: Tensor, alpha: float = 0.5, gamma: float = 2) -> Tensor:
    """The loss of each example. It is computed from logits, so that it stays finite for any of them."""
    margins = torch.where(labels > 0, logits, -logits)
    balance = labels * (2 * alpha - 1) + 1 - alpha
    focus = (gamma * F.logsigmoid(-margins)).exp()  # (1 - p) ** gamma, where p is that of the right label
    return -balance * focus * F.logsigmoid(margins)


class RealItems(NamedTuple):
    """The items of some real outfits. Codes are (outfits, places), and `weights` is (outfits,)."""

    packing: Packing
    categories: Tensor
    pools: Tensor  # equal for items that can replace each other in a negative
    products: Tensor
    weights: Tensor

    @property
    def is_item(self) -> Tensor:
        """(packed items,): false for the padding that packing leaves."""
        return self.packing.pack(self.packing.mask)

    @property
    def item_weights(self) -> Tensor:
        """(packed items,)."""
        return self.packing.pack(self.weights[:, None] * self.packing.mask)


def picking_loss(logits: Tensor, prior: Tensor, is_barred: Tensor, items: RealItems) -> Tensor:
    """The weighted sum of the cross-entropy of picking each item out of all, for `logits` (models, blanks, candidates).

    `prior` and `is_barred` are (blanks, candidates). The right answers are the diagonal, which is never barred.
    """
    is_right_answer = torch.eye(len(prior), dtype=torch.bool, device=prior.device)
    # An outfit of weight w counts as w of them, so its items are also candidates that much more often.
    log_frequencies = items.item_weights.clamp(min=1).log()
    offsets = (prior + log_frequencies).masked_fill((is_barred | ~items.is_item) & ~is_right_answer, -HUGE)
    log_chances = (logits.float() + offsets).log_softmax(-1).diagonal(dim1=1, dim2=2)
    return -(log_chances * items.item_weights).sum()
