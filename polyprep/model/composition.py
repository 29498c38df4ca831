"""Whether some items make an outfit at all. Three bags go together well, and so does an item with itself.

A repeated item always fails. Where most items are of one type the transformer decides, since three rings with a dress
and shoes are an outfit. A user's item has no category, so its token carries a guess at one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polyprep.encode.linear import Linear
from polyprep.model.layers import Packing, dropout
from polyprep.model.loss import HUGE, RealItems
from polyprep.model.pairs import pair_products

REPEAT_COSINE = 0.98
CATEGORY_SHARPNESS = 10  # features have unit length, so plain logits would stay small
# The focal loss leaves logits near 0. These turn them into odds that leave a real outfit's score alone.
VERDICT_SCALE, VERDICT_SHIFT = 5, 9
REPEAT_LOGIT = -10.0


class Clues(NamedTuple):
    """What the verdict is made from."""

    chances: Tensor  # (outfits, places, categories), and zeros for padding
    likeness: Tensor  # (outfits, places, places)


class Faults(NamedTuple):
    """What could make some items no outfit."""

    repeats: Tensor  # (outfits, places, places)
    commonest_type: Tensor  # (outfits,): a place in `Composition.type_names`
    alike: Tensor  # (outfits,): the items that look like that type
    sizes: Tensor  # (outfits,)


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

    has_type: Tensor  # (categories, types)

    def __init__(self, feature_size: int, category_types: Sequence[str], width: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        categories = len(category_types)
        self.type_names = sorted(set(category_types))
        types = torch.tensor([self.type_names.index(name) for name in category_types])
        self.register_buffer("has_type", F.one_hot(types).float(), persistent=False)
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

    @torch.no_grad()
    def clues(self, features: Tensor, pair_likeness: Tensor, packing: Packing) -> Clues:
        """From packed `features` (items, size)."""
        chances = packing.unpack(self.category_logits(features).softmax(1))
        return Clues(chances * packing.mask[..., None], pair_likeness)

    def item_cues(self, clues: Clues, mask: Tensor) -> Tensor:
        """(outfits, places, width): what is added to the items' tokens."""
        packing = Packing(mask)  # not the caller's, since an item's cues depend on its outfit
        nearest = clues.likeness.amax(2, keepdim=True)
        cues = torch.cat([clues.chances, nearest, nearest > REPEAT_COSINE], 2)
        return packing.unpack(self.cues(packing.pack(cues)))

    def faults(self, clues: Clues) -> Faults:
        type_chances = clues.chances @ self.has_type  # (outfits, places, types)
        is_item = type_chances.sum(2) > 0
        commonest_type = type_chances.sum(1).argmax(1)
        is_alike = (type_chances.argmax(2) == commonest_type[:, None]) & is_item
        return Faults(clues.likeness > REPEAT_COSINE, commonest_type, is_alike.sum(1), is_item.sum(1))

    def forward(self, outfit_tokens: Tensor, clues: Clues) -> Tensor:
        """From (outfits, width) to (outfits,): as the focal loss trains them or, out of training, as odds."""
        logits = self.head(outfit_tokens)[:, 0].float()
        if self.training:
            return logits
        faults = self.faults(clues)
        is_mostly_one_type = (faults.alike > 1) & (2 * faults.alike > faults.sizes)
        odds = torch.where(is_mostly_one_type, VERDICT_SCALE * logits + VERDICT_SHIFT, HUGE)
        return odds.masked_fill(faults.repeats.flatten(1).any(1), REPEAT_LOGIT)
