"""Whether some items make an outfit at all. Three bags go together well, and so does an item with itself.

A user's item has no category, so one is guessed from its features. The transformer gets that guess, and how like its
nearest neighbour each item is, and gives the verdict.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import Linear
from polyprep.model.layers import Packing, dropout
from polyprep.model.loss import RealItems
from polyprep.model.pairs import pair_products

REPEAT_COSINE = 0.98
CATEGORY_SHARPNESS = 10  # features have unit length, so plain logits would stay small
# The focal loss leaves logits near 0. These turn them into odds that leave a real outfit's score alone.
VERDICT_SCALE, VERDICT_SHIFT = 5, 9


def likeness(features: Sequence[Tensor], mask: Tensor) -> Tensor:
    """From padded features to (outfits, places, places): two items' mean cosine over the modalities that both have."""
    cosines = torch.stack([pair_products(values).float() for values in features])
    is_present = (cosines.diagonal(dim1=2, dim2=3) > 0) & mask
    both_have = is_present[..., None] & is_present[:, :, None]
    is_other = ~torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
    return (cosines * both_have).sum(0) / both_have.sum(0).clamp(min=1) * is_other


def with_composition(fit_logits: Tensor, composition_logits: Tensor) -> Tensor:
    """The logit of both holding: that the items are an outfit, and that they go together."""
    terms = torch.stack([fit_logits, composition_logits, fit_logits + composition_logits])
    return -(-terms).logsumexp(0)


class Composition(nn.Module):
    """What the transformer needs for that verdict, and the head that gives it."""

    def __init__(self, feature_size: int, categories: int, width: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.classifier = Linear(feature_size, categories)
        nn.init.zeros_(self.classifier.weight)
        self.cues = nn.Linear(categories + 2, width, bias=False)
        nn.init.normal_(self.cues.weight, std=2 * width**-0.5)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.Mish(), nn.Linear(width, 1))

    def category_logits(self, features: Tensor) -> Tensor:
        """From (items, size) to (items, categories)."""
        return CATEGORY_SHARPNESS * self.classifier(dropout(features, self.rate * self.training))

    def category_loss(self, features: Tensor, items: RealItems) -> Tensor:
        losses = F.cross_entropy(self.category_logits(features), items.packing.pack(items.categories), reduction="none")
        return (losses * items.item_weights).sum()

    def item_cues(self, features: Tensor, pair_likeness: Tensor, packing: Packing) -> Tensor:
        """From packed `features` (items, size) to what is added to the items' tokens (items, width)."""
        with torch.no_grad():
            nearest = packing.pack(pair_likeness.amax(2))[:, None]
            cues = torch.cat([self.category_logits(features).softmax(1), nearest, nearest > REPEAT_COSINE], 1)
        return self.cues(cues)

    def forward(self, outfit_tokens: Tensor) -> Tensor:
        """From (outfits, width) to (outfits,): as the focal loss trains them or, out of training, as odds."""
        logits = self.head(outfit_tokens)[:, 0].float()
        return logits if self.training else VERDICT_SCALE * logits + VERDICT_SHIFT
